//! The names of hosts, services, protocols and interfaces.

use libc::{addrinfo, hostent, protoent, servent};

use super::*;

type Ethernet = [u8; 6];

unsafe fn wrote_host(at: Address) {
    wrote::<hostent>(at);
    let host = load::<hostent>(at);
    wrote_string(host.h_name as Address);
    wrote_strings(host.h_aliases as Address);
    walk(host.h_addr_list as Address, wrote::<Address>, |at| wrote_bytes(at, host.h_length as usize));
}

unsafe fn wrote_protocol(at: Address) {
    wrote::<protoent>(at);
    let protocol = load::<protoent>(at);
    wrote_string(protocol.p_name as Address);
    wrote_strings(protocol.p_aliases as Address);
}

unsafe fn wrote_service(at: Address) {
    wrote::<servent>(at);
    let service = load::<servent>(at);
    wrote_string(service.s_name as Address);
    wrote_string(service.s_proto as Address);
    wrote_strings(service.s_aliases as Address);
}

/// A buffer without room is not asked for.
unsafe fn wrote_name(to: Address, room: usize) {
    if room as u32 != 0 {
        wrote_string(to);
    }
}

/// `dn_comp` adds to a list of earlier names, which ends in a null pointer or else at `end`.
unsafe fn wrote_earlier_names(list: Address, end: Address) {
    if list == 0 {
        return;
    }
    for at in (list..end).step_by(size_of::<Address>()) {
        wrote::<Address>(at);
        if load::<Address>(at) == 0 {
            break;
        }
    }
}

table! {
    getaddrinfo(host, service, hints, out): string(host), string(service), value::<addrinfo>(hints)
        => zero: wrote::<Address>(out);
    getnameinfo(_, _, host, host_room, service, service_room)
        => zero: wrote_name(host, host_room), wrote_name(service, service_room);
    getdomainname | __getdomainname_chk | __gethostname_chk(to, room)
        => zero: wrote_bytes(to, room.min(u8::length_up_to(to, room) + 1));

    gethostbyaddr(address, len): bytes(address, int(len));
    gethostent_r(_, buffer, room, out, error): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_host), wrote::<c_int>(error);
    gethostbyname_r(_, _, buffer, room, out, error): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_host), wrote::<c_int>(error);
    gethostbyname2_r(_, _, _, buffer, room, out, error): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_host), wrote::<c_int>(error);
    gethostbyaddr_r(address, len, _, _, buffer, room, out, error):
        bytes(address, int(len)), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_host), wrote::<c_int>(error);

    getprotobyname | getnetbyname | if_nametoindex | ether_aton(name): string(name);
    getprotoent_r(_, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_protocol);
    getprotobyname_r(name, _, buffer, room, out): string(name), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_protocol);
    getprotobynumber_r(_, _, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_protocol);
    getservent_r(_, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_service);
    getservbyname_r(name, protocol, _, buffer, room, out):
        string(name), string(protocol), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_service);
    getservbyport_r(_, protocol, _, buffer, room, out): string(protocol), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_service);

    getifaddrs(out) => zero: wrote::<Address>(out);
    if_indextoname(_) => found(name): wrote_string(name);
    ether_ntoa(address): value::<Ethernet>(address);
    ether_ntoa_r(address): value::<Ethernet>(address) => found(name): wrote_string(name);
    ether_aton_r(name): string(name) => found(address): wrote::<Ethernet>(address);
    ether_ntohost(to, address): value::<Ethernet>(address) => zero: wrote_string(to);
    ether_hostton(name, address): string(name) => zero: wrote::<Ethernet>(address);
    ether_line(line, address, to): string(line) => zero: wrote::<Ethernet>(address), wrote_string(to);

    dn_comp(_, to, _, earlier, end) => count(len): wrote_bytes(to, len), wrote_earlier_names(earlier, end);
    dn_expand(_, _, _, to) => count: wrote_string(to);
}

table! {
    in c"libresolv.so.2";
    __b64_ntop(from, len, to): bytes(from, len) => count(done): wrote_bytes(to, done + 1);
    __b64_pton(from, to): string(from) => count(done): wrote_bytes(to, done);
}
