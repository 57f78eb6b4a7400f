//! A system call at which the filter has stopped a program, and the ways to answer it.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, io};

use libc::*;
use rustix::io::Errno;

const PAGE: u64 = 4096;
/// Has the kernel switch straight between the program and the supervisor, on one core.
const SYNC_WAKE_UP: c_ulong = 1;

pub enum Answer {
    /// The kernel makes the call as it is.
    Proceed,
    Value(i64),
    Error(Errno),
    /// The result is a new descriptor, to be closed on `exec` or not.
    File(OwnedFd, bool),
}

/// An answer that cuts the work short is the error, so that `?` gives it.
pub type Answered<T = Answer> = Result<T, Answer>;

impl From<Errno> for Answer {
    fn from(error: Errno) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Answer {
    fn from(error: io::Error) -> Self {
        Self::Error(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

pub struct Call<'a> {
    listener: &'a OwnedFd,
    id: u64,
    pub thread: u32,
    pub number: c_long,
    pub args: [u64; 6],
}

/// Before Linux 6.6 this does nothing, and answers take longer.
pub fn hasten(listener: &OwnedFd) {
    // SAFETY: this request takes a number.
    unsafe { ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
}

/// A kernel that knows the request finds no such call, and one that does not finds the request invalid.
pub fn can_hand_over_files(listener: &OwnedFd) -> bool {
    let call = Call { listener, id: 0, thread: 0, number: 0, args: [0; 6] };
    call.add_file(listener, 0, 0, false) == Err(Errno::NOENT)
}

fn checked(result: c_int) -> Result<c_int, Errno> {
    if result < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(result)
    }
}

impl<'a> Call<'a> {
    /// Nothing if the caller has been interrupted or killed meanwhile.
    pub fn receive(listener: &'a OwnedFd) -> Option<Self> {
        // SAFETY: the kernel wants the structure zeroed, which is valid, and fills it in.
        let notice = unsafe {
            let mut notice: seccomp_notif = std::mem::zeroed();
            checked(ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice)).ok()?;
            notice
        };
        let (number, args) = (notice.data.nr.into(), notice.data.args);
        Some(Self { listener, id: notice.id, thread: notice.pid, number, args })
    }

    pub fn answer(&self, answer: Answer) {
        let (val, error, flags) = match answer {
            Answer::Proceed => (0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Value(value) => (value, 0, 0),
            Answer::Error(error) => (0, -error.raw_os_error(), 0),
            Answer::File(file, closes_on_exec) => {
                let added = self.add_file(&file, 0, 0, closes_on_exec);
                // While we hold a file open for writing, the program cannot execute it.
                drop(file);
                return self.answer(added.map_or_else(Answer::Error, |fd| Answer::Value(fd.into())));
            }
        };
        let response = seccomp_notif_resp { id: self.id, val, error, flags };
        // SAFETY: the kernel reads the structure. It fails only if the caller has gone.
        unsafe { ioctl(self.listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
    }

    pub fn replace_file(&self, fd: i32, file: &OwnedFd, closes_on_exec: bool) -> Result<(), Errno> {
        self.add_file(file, SECCOMP_ADDFD_FLAG_SETFD as u32, fd as u32, closes_on_exec).map(drop)
    }

    fn add_file(&self, file: &OwnedFd, flags: u32, newfd: u32, closes_on_exec: bool) -> Result<c_int, Errno> {
        let newfd_flags = if closes_on_exec { O_CLOEXEC as u32 } else { 0 };
        let request =
            seccomp_notif_addfd { id: self.id, flags, srcfd: file.as_raw_fd() as u32, newfd, newfd_flags };
        // SAFETY: the kernel reads the structure.
        checked(unsafe { ioctl(self.listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
    }

    /// Fills the buffer from the caller's memory.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
        let local = iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = iovec { iov_base: address as _, iov_len: buffer.len() };
        // SAFETY: the kernel writes at most the buffer.
        let len = unsafe { process_vm_readv(self.thread as i32, &local, 1, &remote, 1, 0) };
        (checked(len as c_int)? as usize == buffer.len()).then_some(()).ok_or(Errno::FAULT)
    }

    pub fn words<const N: usize>(&self, address: u64) -> Result<[u64; N], Errno> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        let local = iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = iovec { iov_base: address as _, iov_len: bytes.len() };
        // SAFETY: the kernel only reads our memory. The first call makes sure that the caller still waits.
        let len = unsafe {
            checked(ioctl(self.listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const self.id))?;
            process_vm_writev(self.thread as i32, &local, 1, &remote, 1, 0)
        };
        (checked(len as c_int)? as usize == bytes.len()).then_some(()).ok_or(Errno::FAULT)
    }

    /// A path that cannot be read is left to the kernel.
    pub fn path(&self, mut address: u64) -> Answered<PathBuf> {
        let (mut path, mut buffer) = (Vec::new(), [0; 256]);
        while path.len() < PATH_MAX as usize {
            let part = &mut buffer[..(PAGE - address % PAGE).min(256) as usize];
            self.read(address, part).map_err(|_| Answer::Proceed)?;
            path.extend(part.iter().take_while(|&&byte| byte != 0));
            if part.contains(&0) {
                return Ok(OsString::from_vec(path).into());
            }
            address += part.len() as u64;
        }
        Err(Answer::Proceed)
    }

    /// The caller's own entry of this name in `/proc`.
    pub fn proc(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }
}

/// The number behind `key` in a file such as `/proc/self/status`.
pub fn field(file: PathBuf, key: &str, radix: u32) -> Option<u32> {
    let text = fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&text);
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(key))?.trim(), radix).ok()
}
