//! Whether anything but the calling thread could still end a wait.
#![allow(non_upper_case_globals)]

use core::mem::MaybeUninit;

use libc::*;

use crate::sys;

pub fn has_children() -> bool {
    let (mut info, flags) = (MaybeUninit::<siginfo_t>::uninit(), WEXITED | WNOHANG | WNOWAIT);
    sys::call(SYS_waitid, [P_ALL as usize, 0, info.as_mut_ptr() as usize, flags as usize, 0]) == 0
}

/// Whether each other thread waits in the kernel. It looks twice, since one may wake another and then wait.
pub fn are_others_idle() -> bool {
    let Some(folder) = sys::open(c"/proc/self/task", O_RDONLY | O_CLOEXEC) else { return true };
    let is_idle = are_all_idle(folder) && are_all_idle(folder);
    sys::close(folder);
    is_idle
}

fn are_all_idle(folder: usize) -> bool {
    let (caller, mut entries) = (sys::call(SYS_gettid, []) as usize, [0u8; 1024]);
    sys::call(SYS_lseek, [folder, 0, SEEK_SET as usize]);
    while let len @ 1.. = sys::call(SYS_getdents64, [folder, entries.as_mut_ptr() as usize, entries.len()]) {
        let mut rest = &entries[..len as usize];
        // An entry has two numbers of 8 bytes, its length in 2, its type in 1, and then its name.
        while let Some(&[low, high]) = rest.get(16..18) {
            let (entry, later) = rest.split_at(u16::from_le_bytes([low, high]).into());
            let name = &entry[19..];
            if number(name).is_some_and(|id| id != caller && !is_idle(folder, name)) {
                return false;
            }
            rest = later;
        }
    }
    true
}

fn number(text: &[u8]) -> Option<usize> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(None, |sum, digit| Some(10 * sum.unwrap_or(0) + usize::from(digit - b'0')))
}

/// The thread's state would not do: it is asleep too while the sandbox looks at a call.
fn is_idle(folder: usize, name: &[u8]) -> bool {
    let mut path = [0u8; 32];
    let parts = name.iter().take_while(|&&byte| byte != 0).chain(b"/syscall");
    path.iter_mut().zip(parts).for_each(|(to, from)| *to = *from);
    let opened = sys::call_unsupervised(SYS_openat, [folder, path.as_ptr() as usize, O_CLOEXEC as usize]);
    let Ok(fd) = usize::try_from(opened) else { return true };
    let mut text = [0u8; 8];
    sys::read_all(fd, &mut text);
    sys::close(fd);
    match (text, number(&text).map(|call| call as c_long)) {
        // It has ended.
        ([0, ..] | [b'-', b'1', b' ', b'0', b'x', b'0', ..], _) => true,
        (_, call) => matches!(
            call,
            Some(SYS_futex | SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg | SYS_wait4 | SYS_waitid)
                | Some(SYS_pause | SYS_rt_sigsuspend | SYS_rt_sigtimedwait | SYS_msgrcv | SYS_semtimedop)
                // The program's own sleeps are emulated, so this is a sanitizer's background thread.
                | Some(SYS_nanosleep | SYS_clock_nanosleep)
        ),
    }
}
