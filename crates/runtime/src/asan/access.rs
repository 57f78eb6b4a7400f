//! Checks of loads and stores: the reports of those made inline, and the outline ones that the tree needs.

use asiago_abi::Sanitizer;

use crate::{metadata, report};

macro_rules! sizes {
    ($($size:literal: $load:ident $store:ident $report_load:ident $report_store:ident;)*) => {$(
        export! {
            fn $load(address: usize) { metadata::check_read(address, $size) }
            fn $report_load(address: usize) { __asan_report_load_n(address, $size) }
        }
        alias!($store => $load);
        alias!($report_store => $report_load);
    )*};
}

sizes! {
    1: __asan_load1 __asan_store1 __asan_report_load1 __asan_report_store1;
    2: __asan_load2 __asan_store2 __asan_report_load2 __asan_report_store2;
    4: __asan_load4 __asan_store4 __asan_report_load4 __asan_report_store4;
    8: __asan_load8 __asan_store8 __asan_report_load8 __asan_report_store8;
    16: __asan_load16 __asan_store16 __asan_report_load16 __asan_report_store16;
}

export! {
    fn __asan_loadN(address: usize, size: usize) {
        metadata::check_read(address, size);
    }

    /// The compiled code has nothing after this call to return to.
    fn __asan_report_load_n(address: usize, size: usize) {
        metadata::check_read(address, size);
        report::fatal(Sanitizer::Address, "unknown-crash");
    }
}

alias!(__asan_storeN => __asan_loadN);
alias!(__asan_report_store_n => __asan_report_load_n);
