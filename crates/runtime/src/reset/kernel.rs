//! What the kernel keeps about the process: descriptors, mappings, signal handlers and the like.
//!
//! Under a snapshot, the kernel turns each system call of the program into a `SIGSYS` (syscall user
//! dispatch), libc's own calls included. `syscalls` makes the call and notes here what there is to undo. A run
//! with no system call costs nothing.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::{CHANNEL_FD, INTERRUPT_SIGNAL, OBSTACLE_DESCRIPTORS, OBSTACLE_NO_DISPATCH};

use crate::arch::syscall::{__asiago_syscall, __asiago_syscall_end};
use crate::persistent::{Mode, PROCESS};
use crate::signals::{self, Action};
use crate::{flavor, metadata, sys};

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
const PR_SYS_DISPATCH_OFF: usize = 0;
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
    pub called: Cell<bool>,
    /// The kernel reads this before each system call, and traps it if it is set.
    watching: Cell<bool>,
    pub has_own_streams: Cell<bool>,
    /// Whether the program has ever poisoned memory itself.
    pub poisoned: Cell<bool>,
    pub moved_directory: Cell<bool>,
    pub set_timer: Cell<bool>,
    pub changed_mask: Cell<bool>,
    pub umask: Cell<Option<usize>>,
    mask: Cell<u64>,
    pub changed_actions: Cell<u64>,
    inherited_len: Cell<usize>,
    mappings_len: Cell<usize>,
    changed_fds: [Cell<u64>; OWN_FDS.div_ceil(64)],
    inherited: [Cell<Inherited>; MAX_INHERITED],
    actions: [Cell<Action>; 64],
    mappings: [Cell<(usize, usize)>; MAX_MAPPINGS],
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

impl State {
    fn inherited(&self) -> impl Iterator<Item = Inherited> {
        self.inherited[..self.inherited_len.get()].iter().map(Cell::get)
    }

    fn mappings(&self) -> impl Iterator<Item = Range<usize>> {
        self.mappings[..self.mappings_len.get()].iter().map(|mapping| mapping.get().0..mapping.get().1)
    }

    /// A file's offset is shared even with a child of `fork`.
    pub fn restore_offsets(&self) {
        for inherited in self.inherited().filter(|inherited| inherited.offset >= 0) {
            sys::call(libc::SYS_lseek, [inherited.fd, inherited.offset as usize, libc::SEEK_SET as usize]);
        }
    }

    #[inline(always)]
    pub fn watch(&self, on: bool) {
        self.called.set(true);
        // SAFETY: it is a field. The write is volatile since only the kernel reads it.
        unsafe { self.watching.as_ptr().write_volatile(on) };
    }

    /// Notes that the program opened, closed or replaced a descriptor. False if it is one of ours.
    pub fn note_fd(&self, fd: usize) -> bool {
        if fd < OWN_FDS {
            self.changed_fds[fd / 64].update(|it| it | 1 << (fd % 64));
        }
        fd < OWN_FDS
    }

    /// Notes that the program closed a descriptor, which leaves nothing to undo if it opened it too.
    pub fn note_closed(&self, fd: usize) {
        self.note_fd(fd);
        if !self.inherited().any(|inherited| inherited.fd == fd) {
            self.changed_fds[fd / 64].update(|it| it & !(1 << (fd % 64)));
        }
    }

    /// False if there is no room to note it.
    pub fn note_mapping(&self, range: Range<usize>) -> bool {
        let slot = self.mappings.get(self.mappings_len.get()).map(|slot| slot.set((range.start, range.end)));
        self.mappings_len.update(|it| it + usize::from(slot.is_some()));
        slot.is_some()
    }

    pub fn note_unmapped(&self, range: Range<usize>) {
        if let Some(index) = self.mappings().position(|mapping| mapping == range) {
            self.mappings_len.update(|it| it - 1);
            self.mappings[index].swap(&self.mappings[self.mappings_len.get()]);
            self.forget(range);
        }
    }

    /// Whether this run mapped all of `range`, so that it may do with it what it likes.
    pub fn owns(&self, range: Range<usize>) -> bool {
        self.mappings().any(|mapping| mapping.start <= range.start && range.end <= mapping.end)
    }

    pub fn owns_part(&self, range: &Range<usize>) -> bool {
        self.mappings().any(|mapping| mapping.start < range.end && range.start < mapping.end)
    }

    fn forget(&self, range: Range<usize>) {
        if self.poisoned.get() || flavor::IS_MEMORY {
            metadata::forget(range);
        }
    }

    #[cold]
    fn undo(&self) {
        // The run may have ended inside an unwatched call.
        self.watch(true);
        self.called.set(false);
        for word in 0..self.changed_fds.len() {
            for fd in bits(self.changed_fds[word].take()).map(|bit| word * 64 + bit) {
                match self.inherited().enumerate().find(|(_, inherited)| inherited.fd == fd) {
                    Some((index, old)) => {
                        _ = sys::call(libc::SYS_dup3, [FIRST_BACKUP_FD + index, fd, old.flags])
                    }
                    None => sys::close(fd),
                }
            }
        }
        self.restore_offsets();
        for mapping in self.mappings() {
            sys::call(libc::SYS_munmap, [mapping.start, mapping.len()]);
            self.forget(mapping);
        }
        self.mappings_len.set(0);
        super::unmapped::undo();
        if self.set_timer.take() {
            for timer in [libc::ITIMER_REAL, libc::ITIMER_VIRTUAL, libc::ITIMER_PROF] {
                sys::call(libc::SYS_setitimer, [timer as usize, [0usize; 4].as_ptr() as usize, 0]);
            }
        }
        if self.changed_mask.take() {
            // A signal that the program left pending is not for the next input.
            let (all, now) = (!RESERVED_SIGNALS, [0usize; 2]);
            while sys::call(libc::SYS_rt_sigtimedwait, [&raw const all as usize, 0, now.as_ptr() as usize, 8])
                > 0
            {}
            set_mask(self.mask.get());
        }
        for bit in bits(self.changed_actions.take()) {
            signals::set_action(bit as i32 + 1, &self.actions[bit].get());
        }
        if self.moved_directory.take() {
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
    if PROCESS.mode.get() == Mode::Snapshot {
        PROCESS.flavor.kernel.changed_actions.update(|it| it | 1 << (signal - 1));
        note_mask();
    }
}

/// A signal is blocked while its handler runs, and that may never return.
pub fn note_mask() {
    if PROCESS.mode.get() == Mode::Snapshot {
        PROCESS.flavor.kernel.called.set(true);
        PROCESS.flavor.kernel.changed_mask.set(true);
    }
}

/// Takes stock of the descriptors, in the server.
pub fn freeze() {
    let state = &PROCESS.flavor.kernel;
    state.umask.set(None);
    for fd in 0..OWN_FDS {
        let Ok(flags) = usize::try_from(sys::call(libc::SYS_fcntl, [fd, libc::F_GETFD as usize])) else {
            continue;
        };
        let index = state.inherited_len.get();
        if index == MAX_INHERITED {
            header!(obstacle).set(OBSTACLE_DESCRIPTORS);
            return;
        }
        let offset = if fd > 2 { sys::call(libc::SYS_lseek, [fd, 0, libc::SEEK_CUR as usize]) } else { -1 };
        let flags = if flags != 0 { libc::O_CLOEXEC as usize } else { 0 };
        state.inherited[index].set(Inherited { fd, flags, offset });
        state.inherited_len.update(|it| it + 1);
    }
}

/// Copies those descriptors, so that a reset can put back one that a run has closed.
pub fn back_up() {
    let state = &PROCESS.flavor.kernel;
    for (index, inherited) in state.inherited().enumerate() {
        if sys::call(libc::SYS_dup3, [inherited.fd, FIRST_BACKUP_FD + index, libc::O_CLOEXEC as usize]) < 0 {
            header!(obstacle).set(OBSTACLE_DESCRIPTORS);
        }
    }
}

/// Has the kernel hand us the program's system calls, in the server's child.
pub fn arm() {
    let state = &PROCESS.flavor.kernel;
    sys::open(c".", libc::O_PATH).inspect(|&fd| sys::move_fd(fd, DIRECTORY_FD, libc::O_CLOEXEC));
    signals::install(libc::SIGSYS, super::syscalls::dispatch);
    state.mask.set(mask());
    set_mask(state.mask.get());
    for (bit, saved) in state.actions.iter().enumerate() {
        let mut action = signals::action(bit as i32 + 1);
        if action.mask & RESERVED_SIGNALS != 0 {
            action.mask &= !RESERVED_SIGNALS;
            signals::set_action(bit as i32 + 1, &action);
        }
        saved.set(action);
    }
    state.watch(true);
    if !trap_calls(state.watching.as_ptr() as usize) {
        give_up(OBSTACLE_NO_DISPATCH);
    }
}

/// Has the program's system calls raise `SIGSYS` while the byte at `switch` is set, or always if that is 0.
pub fn trap_calls(switch: usize) -> bool {
    let [start, end] = [__asiago_syscall, __asiago_syscall_end].map(|label| label as usize);
    sys::call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, start, end - start, switch])
        == 0
}

pub fn stop_trapping() {
    sys::call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF]);
}

/// Ends the child because the run needs what cannot be undone.
pub fn give_up(obstacle: u32) -> ! {
    header!(obstacle).set(obstacle);
    sys::exit(0)
}

#[inline(always)]
pub fn rewind() {
    let state = &PROCESS.flavor.kernel;
    if state.called.get() {
        state.undo();
    }
}
