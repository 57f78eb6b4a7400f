//! Mathematical functions that return a second result through a pointer, and generators of random numbers.

use core::ffi::{c_long, c_uint};

use super::*;

type LongDouble = [u8; 16];

before_call! {
    frexpl | remquo | remquof | remquol | lgamma_r | lgammaf_r | lgammal_r(out): wrote::<c_int>(out);
    modfl(whole): wrote::<LongDouble>(whole);
    sincos(sine, cosine): wrote::<f64>(sine), wrote::<f64>(cosine);
    sincosf(sine, cosine): wrote::<f32>(sine), wrote::<f32>(cosine);
    sincosl(sine, cosine): wrote::<LongDouble>(sine), wrote::<LongDouble>(cosine);
}

table! {
    rand_r(seed): value::<c_uint>(seed);
    random_r(_, out) => zero: wrote::<i32>(out);
    drand48_r | lrand48_r | mrand48_r(_, out) => always: wrote::<c_long>(out);
}

unsafe extern "C" {
    fn cbrt(value: f64) -> f64;
}

/// Without a use of libm, the linker would drop it from a program that calls only the functions above.
#[used]
static NEEDS_LIBM: unsafe extern "C" fn(f64) -> f64 = cbrt;
