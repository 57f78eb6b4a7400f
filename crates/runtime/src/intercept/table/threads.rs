//! Threads, semaphores and signals.

use libc::{clockid_t, sched_param, siginfo_t, sigset_t, stack_t, timespec};

use super::*;

table! {
    pthread_attr_getdetachstate | pthread_attr_getinheritsched | pthread_attr_getschedpolicy
        | pthread_attr_getscope | pthread_barrierattr_getpshared | pthread_condattr_getclock
        | pthread_condattr_getpshared | pthread_mutexattr_getprioceiling | pthread_mutexattr_getprotocol
        | pthread_mutexattr_getpshared | pthread_mutexattr_getrobust | pthread_mutexattr_getrobust_np
        | pthread_mutexattr_gettype | pthread_rwlockattr_getkind_np | pthread_rwlockattr_getpshared
        | pthread_setcancelstate | pthread_setcanceltype | sem_getvalue(_, out) => zero: wrote::<c_int>(out);
    pthread_attr_getguardsize | pthread_attr_getstacksize(_, out) => zero: wrote::<usize>(out);
    pthread_attr_getstack(_, start, size) => zero: wrote::<Address>(start), wrote::<usize>(size);
    pthread_attr_getschedparam | sched_getparam(_, out) => zero: wrote::<sched_param>(out);
    pthread_getschedparam(_, policy, out) => zero: wrote::<c_int>(policy), wrote::<sched_param>(out);
    pthread_attr_getaffinity_np | pthread_getaffinity_np | sched_getaffinity(_, size, out)
        => zero: wrote_bytes(out, size);
    pthread_getcpuclockid | clock_getcpuclockid(_, out) => zero: wrote::<clockid_t>(out);
    pthread_getname_np(_, to) => zero: wrote_string(to);
    pthread_setname_np(_, name): string(name);

    sem_open | sem_unlink(name): string(name);
    sem_timedwait(_, deadline): value::<timespec>(deadline);

    sigprocmask | pthread_sigmask(_, new, old): value::<sigset_t>(new) => zero: wrote::<sigset_t>(old);
    sigpending(out) => zero: wrote::<sigset_t>(out);
    sigandset | sigorset(out, left, right): value::<sigset_t>(left), value::<sigset_t>(right)
        => zero: wrote::<sigset_t>(out);
    sigwait(set, out): value::<sigset_t>(set) => zero: wrote::<c_int>(out);
    sigwaitinfo(set, out): value::<sigset_t>(set) => count: wrote::<siginfo_t>(out);
    sigtimedwait(set, out, timeout): value::<sigset_t>(set), value::<timespec>(timeout)
        => count: wrote::<siginfo_t>(out);
    sigaltstack(_, old) => zero: wrote::<stack_t>(old);
}
