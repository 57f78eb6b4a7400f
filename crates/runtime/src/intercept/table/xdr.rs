//! XDR, whose functions read a value or write it, as their stream's direction says.

use core::ffi::c_uint;

use super::*;

/// `XDR`, which starts with its direction.
type Stream = [usize; 6];

const ENCODE: c_int = 0;
const DECODE: c_int = 1;

unsafe fn encodes<T>(stream: Address, at: Address) {
    if load::<c_int>(stream) == ENCODE {
        value::<T>(at);
    }
}

unsafe fn decoded<T>(stream: Address, done: usize, at: Address) {
    if done != 0 && load::<c_int>(stream) == DECODE {
        wrote::<T>(at);
    }
}

/// `len` is null for a string.
unsafe fn encodes_contents(stream: Address, pointer: Address, len: Address) {
    if load::<c_int>(stream) == ENCODE {
        value::<Address>(pointer);
        value::<c_uint>(len);
        if len == 0 { string(load(pointer)) } else { bytes(load(pointer), load::<c_uint>(len) as usize) }
    }
}

unsafe fn decoded_contents(stream: Address, done: usize, pointer: Address, len: Address) {
    if load::<c_int>(stream) == DECODE {
        wrote::<Address>(pointer);
        wrote::<c_uint>(len);
        match (done, len) {
            (0, _) => {}
            (_, 0) => wrote_string(load(pointer)),
            _ => wrote_bytes(load(pointer), load::<c_uint>(len) as usize),
        }
    }
}

/// No later call tells how much of the buffer it fills.
unsafe fn will_fill(buffer: Address, size: usize, direction: usize) {
    if direction as c_int == ENCODE {
        wrote_bytes(buffer, size as c_uint as usize);
    }
}

table! {
    in c"libtirpc.so.3";
    xdrmem_create(stream, buffer, size, direction):
        wrote::<Stream>(stream), will_fill(buffer, size, direction);
    xdrstdio_create | xdrrec_create(stream): wrote::<Stream>(stream);
    xdr_char | xdr_u_char | xdr_int8_t | xdr_uint8_t(stream, at): encodes::<u8>(stream, at)
        => count(done): decoded::<u8>(stream, done, at);
    xdr_short | xdr_u_short | xdr_int16_t | xdr_uint16_t(stream, at): encodes::<u16>(stream, at)
        => count(done): decoded::<u16>(stream, done, at);
    xdr_int | xdr_u_int | xdr_int32_t | xdr_uint32_t | xdr_bool | xdr_enum | xdr_float(stream, at):
        encodes::<u32>(stream, at) => count(done): decoded::<u32>(stream, done, at);
    xdr_long | xdr_u_long | xdr_hyper | xdr_u_hyper | xdr_longlong_t | xdr_u_longlong_t | xdr_int64_t
        | xdr_uint64_t | xdr_quad_t | xdr_u_quad_t | xdr_double(stream, at): encodes::<u64>(stream, at)
        => count(done): decoded::<u64>(stream, done, at);
    xdr_bytes(stream, pointer, len): encodes_contents(stream, pointer, len)
        => count(done): decoded_contents(stream, done, pointer, len);
    xdr_string(stream, pointer): encodes_contents(stream, pointer, 0)
        => count(done): decoded_contents(stream, done, pointer, 0);
}
