//! Start-up: before any constructor, and then in place of `main`.

use core::ffi::{CStr, c_char};

use asiago_abi::{MEMORY_FD, SERVER_VARIABLE, Shared};

use crate::kept::{self, Mode};
use crate::target::{self, Arguments};
use crate::{alone, deferred, identity, interpose, layout, run, serve, sys};

pub type Strings = *mut *mut c_char;

#[used]
#[unsafe(link_section = ".preinit_array")]
static PREINIT: extern "C" fn(i32, Strings, Strings) = preinit;

/// libc's `getenv` does not work yet, and its string functions may not.
pub fn variable(mut environment: Strings, name: &CStr) -> Option<*const c_char> {
    // SAFETY: the list ends in a null pointer and each string in a NUL, which matches no byte of a name.
    unsafe {
        while !(*environment).is_null() {
            let mut expected = name.to_bytes().iter().chain(b"=").enumerate();
            if expected.all(|(at, &byte)| (*environment).add(at).read_volatile() as u8 == byte) {
                return Some((*environment).add(name.count_bytes() + 1));
            }
            environment = environment.add(1);
        }
    }
    None
}

extern "C" fn preinit(count: i32, values: Strings, environment: Strings) {
    sys::reserve(layout::KEPT.start..layout::TABLES_END, sys::READ_WRITE);
    let kept = kept::get();
    kept.arguments = Arguments { count, values, environment, start: values as usize };
    if variable(environment, SERVER_VARIABLE).is_some() {
        let (size, flags) = (size_of::<Shared>(), libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE);
        let arguments =
            [layout::SHARED, size, sys::READ_WRITE as usize, flags as usize, MEMORY_FD as usize, 0];
        if sys::call(libc::SYS_mmap, arguments) as usize != layout::SHARED {
            sys::die("cannot map the engine's memory; ASIAGO_SERVER is for asiago's own use");
        }
        (kept.is_server, kept.mode, kept.detect_leaks) = (true, Mode::Idle, kept::header().detect_leaks != 0);
        serve::attach();
    }
    #[cfg(own)]
    own::init(environment);
    if variable(environment, asiago_abi::DEFAULTS_VARIABLE).is_some() {
        crate::defaults::print_and_exit();
    }
    interpose::init();
    identity::init(values, environment);
    extern "C" fn in_child() {
        identity::forked();
        kept::get().mode = Mode::Stray;
    }
    unsafe extern "C" {
        fn __cxa_atexit(function: extern "C" fn(), argument: usize, module: usize) -> i32;
    }
    // SAFETY: both handlers are plain functions. With no module, ours outlasts the executable's destructors.
    unsafe {
        __cxa_atexit(run::at_exit, 0, 0);
        libc::pthread_atfork(None, None, Some(in_child));
    }
}

#[cfg(own)]
mod own {
    use core::ffi::{CStr, c_char};

    use crate::{export, heap, kept, lock, metadata, options, reset, signals, stack, target};

    type DefaultOptions = unsafe extern "C" fn() -> *const c_char;

    pub fn init(environment: super::Strings) {
        metadata::init();
        heap::init();
        export::resolve();
        stack::init();
        reset::foreign::init();
        signals::faults::catch();
        lock::guard_forks();

        let (kept, options) = (kept::get(), options::OPTIONS.get());
        let call = |function: Option<DefaultOptions>| {
            // SAFETY: the sanitizers call these functions as early.
            function.map(|function| unsafe { function() })
        };
        let sources = if cfg!(flavor = "memory") {
            [
                call(optional!(__msan_default_options: DefaultOptions)),
                None,
                super::variable(environment, c"MSAN_OPTIONS"),
                None,
            ]
        } else {
            [
                call(optional!(__asan_default_options: DefaultOptions)),
                call(optional!(__lsan_default_options: DefaultOptions)),
                super::variable(environment, c"ASAN_OPTIONS"),
                super::variable(environment, c"LSAN_OPTIONS"),
            ]
        };
        for text in sources.into_iter().flatten().filter(|text| !text.is_null()) {
            // SAFETY: each is a C string.
            options.apply(unsafe { CStr::from_ptr(text) }.to_bytes());
        }
        let mut limit = usize::MAX;
        if kept.is_server {
            limit = kept::header().memory_limit as usize;
        } else {
            kept.detect_leaks = target::has_address_checks();
        }
        kept.detect_leaks &= options.detect_leaks && !cfg!(any(flavor = "memory", flavor = "taint"));
        heap::configure(limit);
        #[cfg(any(flavor = "shadow", flavor = "tree"))]
        crate::asan::fake_stack::enable(options.detect_stack_use_after_return);
    }
}

/// The linker sends libc's call of `main` here, after all constructors.
#[unsafe(no_mangle)]
extern "C" fn __wrap_main(_: i32, _: Strings, environment: Strings) -> i32 {
    let kept = kept::get();
    kept.arguments.environment = environment;
    if kept.is_server {
        // SAFETY: the name is a C string. A program that this one starts is not to be a server too.
        unsafe { libc::unsetenv(SERVER_VARIABLE.as_ptr()) };
    } else {
        alone::open_sequence(environment);
        #[cfg(not(own))]
        crate::stock::limit_allocations(environment);
    }
    if deferred::is_wanted() {
        deferred::set_up();
    }
    if target::harness().is_some() {
        let mut arguments = kept.arguments;
        target::initialize_harness(&mut arguments);
        kept::get().arguments = arguments;
        crate::flags::read();
    } else if target::main().is_none() {
        sys::die("the program has neither main nor LLVMFuzzerTestOneInput");
    }
    if kept.is_server {
        serve::serve();
    }
    alone::run_inputs();
    0
}
