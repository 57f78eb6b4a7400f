//! Processes, timers, and what else the system tells a program about itself.

use libc::{iovec, itimerspec, itimerval, rusage, siginfo_t, timespec};

use super::*;
use crate::arch::PAGE;

/// The size of the structure that a `ptrace` request takes from its last argument.
fn trace_input_size(request: usize) -> usize {
    match request as u32 {
        libc::PTRACE_SETREGS => size_of::<libc::user_regs_struct>(),
        libc::PTRACE_SETFPREGS => size_of::<libc::user_fpregs_struct>(),
        libc::PTRACE_SETSIGINFO => size_of::<siginfo_t>(),
        libc::PTRACE_SETREGSET | libc::PTRACE_GETREGSET => size_of::<iovec>(),
        _ => 0,
    }
}

unsafe fn traced(request: usize, data: Address) {
    let registers = || load::<[usize; 2]>(data);
    match request as u32 {
        libc::PTRACE_GETREGS => wrote::<libc::user_regs_struct>(data),
        libc::PTRACE_GETFPREGS => wrote::<libc::user_fpregs_struct>(data),
        libc::PTRACE_GETSIGINFO => wrote::<siginfo_t>(data),
        libc::PTRACE_GETEVENTMSG => wrote::<usize>(data),
        libc::PTRACE_GETREGSET => wrote_bytes(registers()[0], registers()[1]),
        libc::PTRACE_SETREGSET => bytes(registers()[0], registers()[1]),
        _ => {}
    }
}

unsafe fn control_input(option: usize, [second, third, last]: [usize; 3]) {
    match option as c_int {
        libc::PR_SET_VMA if second == 0 => string(last),
        libc::PR_SET_SECCOMP if second == libc::SECCOMP_MODE_FILTER as usize => {
            touch_value::<libc::sock_fprog>(third);
        }
        _ => {}
    }
}

unsafe fn controlled(option: usize, second: usize, last: usize) {
    match option as c_int {
        libc::PR_GET_NAME => wrote_string(second),
        libc::PR_GET_PDEATHSIG => wrote::<c_int>(second),
        libc::PR_SCHED_CORE if second == libc::PR_SCHED_CORE_GET as usize => wrote::<u64>(last),
        _ => {}
    }
}

/// The size of what `shmctl` answers.
fn segment_answer_size(command: usize) -> usize {
    const SHM_STAT: c_int = 13;
    const SHM_INFO: c_int = 14;
    match command as c_int {
        libc::IPC_STAT | SHM_STAT => size_of::<libc::shmid_ds>(),
        libc::IPC_INFO => size_of::<[usize; 9]>(),
        SHM_INFO => size_of::<[usize; 6]>(),
        _ => 0,
    }
}

unsafe fn counted_strings(list: Address, count: usize) {
    for index in 0..count {
        string(load(list + index * size_of::<Address>()));
    }
}

/// `struct timeb`.
type Milliseconds = [usize; 2];

table! {
    wait3(status, _, usage) => count: wrote::<c_int>(status), wrote::<rusage>(usage);
    wait4(_, status, _, usage) => count: wrote::<c_int>(status), wrote::<rusage>(usage);
    waitid(_, _, out) => count: wrote::<siginfo_t>(out);
    posix_spawn | posix_spawnp(child, path, _, _, arguments, environment):
        string(path), strings(arguments), strings(environment) => zero: wrote::<libc::pid_t>(child);
    ptrace(request, _, _, data): bytes(data, trace_input_size(request)) => zero: traced(request, data);
    prctl(option, second, third, _, last): control_input(option, [second, third, last])
        => count: controlled(option, second, last);
    shmctl(_, command, out) => count: wrote_bytes(out, segment_answer_size(command));
    mincore(_, len, out) => zero: wrote_bytes(out, len.div_ceil(PAGE));

    clock_settime(_, time): value::<timespec>(time);
    ftime(out) => always: wrote::<Milliseconds>(out);
    getitimer(_, out) => zero: wrote::<itimerval>(out);
    setitimer(_, new, old): value::<itimerval>(new) => zero: wrote::<itimerval>(old);
    timer_create(_, _, out) => zero: wrote::<libc::timer_t>(out);
    timer_gettime | timerfd_gettime(_, out) => zero: wrote::<itimerspec>(out);
    timer_settime | timerfd_settime(_, _, new, old): value::<itimerspec>(new)
        => zero: wrote::<itimerspec>(old);

    getloadavg(out) => count(loads): wrote_array::<f64>(out, loads);
    confstr | __confstr_chk(_, to, room) => always(len): wrote_bytes(to, len.min(room));
    tsearch(_) => found(node): wrote::<Address>(node);
    textdomain(name): string(name);
    argp_parse(_, count, arguments, _, parsed): counted_strings(arguments, int(count))
        => zero: wrote::<c_int>(parsed);
    backtrace_symbols(frames, count): bytes(frames, int(count) * size_of::<Address>());
    backtrace(frames) => count(depth): wrote_array::<Address>(frames, depth);
}

export! {
    // As in clang's runtime, nothing is locked: the kernel would try to fill terabytes of shadow.
    fn mlockall() -> c_int { 0 }
}

alias!(mlock munlock munlockall => mlockall);
