//! Users, groups and capabilities.

use libc::{gid_t, group, passwd, uid_t, utmpx};

use super::*;

unsafe fn wrote_user(at: Address) {
    wrote::<passwd>(at);
    let user = load::<passwd>(at);
    for field in [user.pw_name, user.pw_passwd, user.pw_gecos, user.pw_dir, user.pw_shell] {
        wrote_string(field as Address);
    }
}

unsafe fn wrote_group(at: Address) {
    wrote::<group>(at);
    let group = load::<group>(at);
    wrote_string(group.gr_name as Address);
    wrote_string(group.gr_passwd as Address);
    wrote_strings(group.gr_mem as Address);
}

/// A version and a process id.
type CapabilityHeader = [u32; 2];

/// The size of the three sets, which have 64 bits each in the later versions.
unsafe fn capabilities_size(header: Address) -> usize {
    match (header != 0).then(|| load::<u32>(header)) {
        Some(0x1998_0330) => 12,
        Some(0x2007_1026 | 0x2008_0522) => 24,
        _ => 0,
    }
}

table! {
    getpwnam | getgrnam | initgroups | getpass(name): string(name);
    getpwnam_r(name, _, buffer, room, out): string(name), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_user);
    getgrnam_r(name, _, buffer, room, out): string(name), scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_group);
    getpwuid_r | fgetpwent_r(_, _, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_user);
    getgrgid_r | fgetgrent_r(_, _, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_group);
    getpwent_r(_, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_user);
    getgrent_r(_, buffer, room, out): scratch(buffer, room)
        => always(status): wrote_entry(status, out, wrote_group);

    getgroups | __getgroups_chk(room, to) => count(groups): wrote_array::<gid_t>(to, groups.min(int(room)));
    getgrouplist(name, _, to, room): string(name), value::<c_int>(room)
        => count(groups): wrote_array::<gid_t>(to, groups);
    getresuid | getresgid(real, effective, saved)
        => zero: wrote::<uid_t>(real), wrote::<uid_t>(effective), wrote::<uid_t>(saved);
    getlogin_r | __getlogin_r_chk(to) => zero: wrote_string(to);
    pututxline(entry): value::<utmpx>(entry);

    capget(header, sets): value::<CapabilityHeader>(header)
        => zero: wrote_bytes(sets, capabilities_size(header));
    capset(header, sets): value::<CapabilityHeader>(header), bytes(sets, capabilities_size(header));
}
