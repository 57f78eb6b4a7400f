//! What the kernel keeps about the process: descriptors, mappings, signal handlers and the like.
//!
//! Under a snapshot, the kernel turns each system call of the program into a `SIGSYS` (syscall user
//! dispatch), libc's own calls included. `syscalls` makes the call and notes here what there is to undo. A run
//! with no system call costs nothing.

use core::ops::Range;

use asiago_abi::{CHANNEL_FD, INTERRUPT_SIGNAL, OBSTACLE_DESCRIPTORS, OBSTACLE_NO_DISPATCH};

use crate::kept::{self, Mode};
use crate::signals::{self, Action};
use crate::{metadata, sys};

/// The program's descriptors lie below this, and the runtime's from here on.
pub const OWN_FDS: usize = CHANNEL_FD as usize;
pub const PAGEMAP_FD: usize = OWN_FDS + 2;
const DIRECTORY_FD: usize = OWN_FDS + 3;
const FIRST_BACKUP_FD: usize = OWN_FDS + 4;
const MAX_INHERITED: usize = 100;
const MAX_MAPPINGS: usize = 1024;

/// The program may neither block nor catch these.
pub const RESERVED_SIGNALS: u64 = 1 << (libc::SIGSYS - 1) | 1 << (INTERRUPT_SIGNAL - 1);

const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;
const PR_SYS_DISPATCH_ON: usize = 1;

/// A descriptor that was open when set-up ended.
#[derive(Clone, Copy)]
struct Inherited {
    fd: usize,
    flags: usize,
    /// Negative if it has none to put back.
    offset: isize,
}

pub struct State {
    /// Whether this run has made a system call.
    pub called: bool,
    /// The kernel reads this before each system call, and traps it if it is set.
    watching: bool,
    pub has_own_streams: bool,
    /// Whether the program has ever poisoned memory itself.
    pub poisoned: bool,
    pub moved_directory: bool,
    pub set_timer: bool,
    pub changed_mask: bool,
    pub umask: Option<usize>,
    mask: u64,
    pub changed_actions: u64,
    inherited_len: usize,
    mappings_len: usize,
    changed_fds: [u64; OWN_FDS.div_ceil(64)],
    inherited: [Inherited; MAX_INHERITED],
    actions: [Action; 64],
    mappings: [Range<usize>; MAX_MAPPINGS],
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

impl State {
    #[inline(always)]
    pub fn watch(&mut self, on: bool) {
        self.called = true;
        // SAFETY: it is a field. The write is volatile since only the kernel reads it.
        unsafe { (&raw mut self.watching).write_volatile(on) };
    }

    /// Notes that the program opened, closed or replaced a descriptor. False if it is one of ours.
    pub fn note_fd(&mut self, fd: usize) -> bool {
        if fd < OWN_FDS {
            self.changed_fds[fd / 64] |= 1 << (fd % 64);
        }
        fd < OWN_FDS
    }

    /// Notes that the program closed a descriptor, which leaves nothing to undo if it opened it too.
    pub fn note_closed(&mut self, fd: usize) {
        self.note_fd(fd);
        if !self.inherited[..self.inherited_len].iter().any(|inherited| inherited.fd == fd) {
            self.changed_fds[fd / 64] &= !(1 << (fd % 64));
        }
    }

    /// False if there is no room to note it.
    pub fn note_mapping(&mut self, range: Range<usize>) -> bool {
        let slot = self.mappings.get_mut(self.mappings_len).map(|slot| *slot = range);
        self.mappings_len += usize::from(slot.is_some());
        slot.is_some()
    }

    pub fn note_unmapped(&mut self, range: Range<usize>) {
        if let Some(index) = self.mappings[..self.mappings_len].iter().position(|mapping| *mapping == range) {
            self.mappings_len -= 1;
            self.mappings.swap(index, self.mappings_len);
            self.forget(range);
        }
    }

    /// Whether this run mapped all of `range`, so that it may do with it what it likes.
    pub fn owns(&self, range: Range<usize>) -> bool {
        self.mappings[..self.mappings_len]
            .iter()
            .any(|mapping| mapping.start <= range.start && range.end <= mapping.end)
    }

    fn forget(&self, range: Range<usize>) {
        if self.poisoned || cfg!(flavor = "memory") {
            metadata::forget(range);
        }
    }

    #[cold]
    fn undo(&mut self) {
        // The run may have ended inside an unwatched call.
        self.watch(true);
        self.called = false;
        for word in 0..self.changed_fds.len() {
            for fd in bits(core::mem::take(&mut self.changed_fds[word])).map(|bit| word * 64 + bit) {
                match self.inherited[..self.inherited_len].iter().position(|inherited| inherited.fd == fd) {
                    Some(index) => {
                        _ = sys::call(
                            libc::SYS_dup3,
                            [FIRST_BACKUP_FD + index, fd, self.inherited[index].flags],
                        )
                    }
                    None => sys::close(fd),
                }
            }
        }
        restore_offsets();
        for index in 0..core::mem::take(&mut self.mappings_len) {
            let mapping = self.mappings[index].clone();
            sys::call(libc::SYS_munmap, [mapping.start, mapping.len()]);
            self.forget(mapping);
        }
        if core::mem::take(&mut self.set_timer) {
            for timer in [libc::ITIMER_REAL, libc::ITIMER_VIRTUAL, libc::ITIMER_PROF] {
                sys::call(libc::SYS_setitimer, [timer as usize, [0usize; 4].as_ptr() as usize, 0]);
            }
        }
        if core::mem::take(&mut self.changed_mask) {
            // A signal that the program left pending is not for the next input.
            let (all, now) = (!RESERVED_SIGNALS, [0usize; 2]);
            while sys::call(libc::SYS_rt_sigtimedwait, [&raw const all as usize, 0, now.as_ptr() as usize, 8])
                > 0
            {}
            set_mask(self.mask);
        }
        for bit in bits(core::mem::take(&mut self.changed_actions)) {
            signals::set_action(bit as i32 + 1, &self.actions[bit]);
        }
        if core::mem::take(&mut self.moved_directory) {
            sys::call(libc::SYS_fchdir, [DIRECTORY_FD]);
        }
        if let Some(umask) = self.umask.take() {
            sys::call(libc::SYS_umask, [umask]);
        }
    }
}

pub fn mask() -> u64 {
    let mut mask = 0u64;
    sys::call(libc::SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 0, &raw mut mask as usize, 8]);
    mask
}

pub fn set_mask(mask: u64) {
    let mask = mask & !RESERVED_SIGNALS;
    sys::call(libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, &raw const mask as usize, 0, 8]);
}

/// The runtime is about to install a handler on the program's behalf.
pub fn note_action(signal: i32, action: &mut Action) {
    action.mask &= !RESERVED_SIGNALS;
    if kept::get().mode == Mode::Snapshot {
        kept::get().kernel.changed_actions |= 1 << (signal - 1);
        note_mask();
    }
}

/// A signal is blocked while its handler runs, and that may never return.
pub fn note_mask() {
    if kept::get().mode == Mode::Snapshot {
        (kept::get().kernel.called, kept::get().kernel.changed_mask) = (true, true);
    }
}

/// Manual poisoning is the only way for the program's own mappings to get metadata.
#[cfg(any(flavor = "shadow", flavor = "tree"))]
pub fn note_poisoning() {
    kept::get().kernel.poisoned = true;
}

/// Takes stock of the descriptors, in the server.
pub fn freeze() {
    let state = &mut kept::get().kernel;
    state.umask = None;
    for fd in 0..OWN_FDS {
        let Ok(flags) = usize::try_from(sys::call(libc::SYS_fcntl, [fd, libc::F_GETFD as usize])) else {
            continue;
        };
        let index = state.inherited_len;
        if index == MAX_INHERITED {
            kept::header().obstacle = OBSTACLE_DESCRIPTORS;
            return;
        }
        let offset = if fd > 2 { sys::call(libc::SYS_lseek, [fd, 0, libc::SEEK_CUR as usize]) } else { -1 };
        state.inherited[index] =
            Inherited { fd, flags: if flags != 0 { libc::O_CLOEXEC as usize } else { 0 }, offset };
        state.inherited_len += 1;
    }
}

/// Copies those descriptors, so that a reset can put back one that a run has closed.
pub fn back_up() {
    let state = &kept::get().kernel;
    for (index, inherited) in state.inherited[..state.inherited_len].iter().enumerate() {
        if sys::call(libc::SYS_dup3, [inherited.fd, FIRST_BACKUP_FD + index, libc::O_CLOEXEC as usize]) < 0 {
            kept::header().obstacle = OBSTACLE_DESCRIPTORS;
        }
    }
}

/// A file's offset is shared even with a child of `fork`.
pub fn restore_offsets() {
    let state = &kept::get().kernel;
    for inherited in state.inherited[..state.inherited_len].iter().filter(|inherited| inherited.offset >= 0) {
        sys::call(libc::SYS_lseek, [inherited.fd, inherited.offset as usize, libc::SEEK_SET as usize]);
    }
}

/// Has the kernel hand us the program's system calls, in the server's child.
pub fn arm() {
    let state = &mut kept::get().kernel;
    sys::open(c".", libc::O_PATH).inspect(|&fd| sys::move_fd(fd, DIRECTORY_FD, libc::O_CLOEXEC));
    signals::install(libc::SIGSYS, super::syscalls::dispatch);
    state.mask = mask();
    set_mask(state.mask);
    for (bit, action) in state.actions.iter_mut().enumerate() {
        sys::call(libc::SYS_rt_sigaction, [bit + 1, 0, action as *mut _ as usize, 8]);
        if action.mask & RESERVED_SIGNALS != 0 {
            action.mask &= !RESERVED_SIGNALS;
            signals::set_action(bit as i32 + 1, action);
        }
    }
    let (start, end) =
        (sys::__asiago_syscall as *const () as usize, sys::__asiago_syscall_end as *const () as usize);
    state.watch(true);
    let switch = &raw const state.watching as usize;
    if sys::call(
        libc::SYS_prctl,
        [PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, start, end - start, switch],
    ) != 0
    {
        give_up(OBSTACLE_NO_DISPATCH);
    }
}

/// Ends the child because the run needs what cannot be undone.
pub fn give_up(obstacle: u32) -> ! {
    kept::header().obstacle = obstacle;
    sys::exit(0)
}

#[inline(always)]
pub fn rewind() {
    let state = &mut kept::get().kernel;
    if state.called {
        state.undo();
    }
}
