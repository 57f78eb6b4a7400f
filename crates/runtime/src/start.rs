//! Start-up: before any constructor, and then in place of `main`.

use core::ffi::{CStr, c_char};

use asiago_abi::{MEMORY_FD, SERVER_VARIABLE, Shared};

use crate::persistent::{Mode, PROCESS};
use crate::target::{self, Arguments};
use crate::{deferred, flavor, identity, interpose, layout, run, serve, standalone, sys};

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
    sys::reserve(layout::PERSISTENT.start..layout::TABLES_END, sys::READ_WRITE);
    PROCESS.arguments.set(Arguments { count, values, environment, start: values as usize });
    if variable(environment, SERVER_VARIABLE).is_some() {
        let (size, flags) = (size_of::<Shared>(), libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE);
        let arguments =
            [layout::SHARED, size, sys::READ_WRITE as usize, flags as usize, MEMORY_FD as usize, 0];
        if sys::call(libc::SYS_mmap, arguments) as usize != layout::SHARED {
            sys::die("cannot map the engine's memory; ASIAGO_SERVER is for asiago's own use");
        }
        PROCESS.is_server.set(true);
        PROCESS.mode.set(Mode::Idle);
        PROCESS.detect_leaks.set(header!(detect_leaks).get() != 0);
        serve::attach();
    }
    crate::fill::init(environment);
    flavor::init(environment);
    if variable(environment, asiago_abi::DEFAULTS_VARIABLE).is_some() {
        crate::defaults::print_and_exit();
    }
    interpose::init();
    identity::init(values, environment);
    crate::network::install(environment);
    extern "C" fn in_child() {
        identity::forked();
        PROCESS.mode.set(Mode::ProgramChild);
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

/// The linker sends libc's call of `main` here, after all constructors.
#[unsafe(no_mangle)]
extern "C" fn __wrap_main(_: i32, _: Strings, environment: Strings) -> i32 {
    PROCESS.arguments.update(|arguments| Arguments { environment, ..arguments });
    if PROCESS.is_server.get() {
        // SAFETY: the name is a C string. A program that this one starts is not to be a server too.
        unsafe { libc::unsetenv(SERVER_VARIABLE.as_ptr()) };
    } else {
        standalone::open_sequence(environment);
        flavor::limit_allocations(environment);
        crate::inject::read_variable(environment);
    }
    if crate::network::is_on() {
        // SAFETY: the name is a C string. A program that this one starts gets no client.
        unsafe { libc::unsetenv(asiago_abi::NETWORK_VARIABLE.as_ptr()) };
    }
    if deferred::is_wanted() {
        deferred::set_up();
    }
    if target::harness().is_some() {
        let mut arguments = PROCESS.arguments.get();
        target::initialize_harness(&mut arguments);
        PROCESS.arguments.set(arguments);
        crate::flags::read();
    } else if target::main().is_none() {
        sys::die("the program has neither main nor LLVMFuzzerTestOneInput");
    }
    if PROCESS.is_server.get() {
        serve::serve();
    }
    standalone::run_inputs();
    0
}
