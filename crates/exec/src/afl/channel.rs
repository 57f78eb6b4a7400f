//! The two pipes of the fork server's protocol, which carry 4-byte words.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;

use anyhow::{Context, Result};

const REQUESTS: i32 = 198;
const ANSWERS: i32 = 199;
const HELLO: u32 = 0x4146_4c01;
const OPTION_MAP_SIZE: u32 = 1;
const OPTION_SHARED_INPUT: u32 = 2;

pub struct Channel {
    requests: File,
    answers: File,
    /// What an old release has sent in place of a reply to the greeting.
    first_request: Option<u32>,
}

impl Channel {
    pub fn is_open() -> bool {
        // SAFETY: the call only asks.
        [REQUESTS, ANSWERS].iter().all(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0)
    }

    /// Call it once, if [`Self::is_open`].
    pub fn open() -> Self {
        /// The read that is waiting, or the next one, then finds the end, and temporary files are removed.
        extern "C" fn hang_up(_: i32) {
            // SAFETY: both calls may be made in a handler.
            unsafe { libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY), REQUESTS) };
        }
        // SAFETY: nothing else in this process uses the descriptors, and the handler is a plain function.
        unsafe {
            for signal in [libc::SIGTERM, libc::SIGINT] {
                libc::signal(signal, hang_up as *const () as usize);
            }
            Self {
                requests: File::from_raw_fd(REQUESTS),
                answers: File::from_raw_fd(ANSWERS),
                first_request: None,
            }
        }
    }

    /// Tells whether the options were heard. An older release, such as 4.04c, takes any word for a greeting
    /// without options.
    pub fn greet(&mut self, map_size: u32, shared_input: bool) -> Result<bool> {
        self.send(HELLO).context("cannot greet afl-fuzz")?;
        let reply = self.receive();
        if reply != Some(!HELLO) {
            self.first_request = reply;
            return Ok(false);
        }
        let options = OPTION_MAP_SIZE | if shared_input { OPTION_SHARED_INPUT } else { 0 };
        [options, map_size, HELLO]
            .into_iter()
            .try_for_each(|word| self.send(word))
            .context("cannot greet afl-fuzz")?;
        Ok(true)
    }

    /// Waits for the next input, and tells whether the last one timed out. `None` at the end.
    pub fn next_request(&mut self) -> Option<bool> {
        self.first_request.take().or_else(|| self.receive()).map(|word| word != 0)
    }

    pub fn send(&mut self, word: u32) -> io::Result<()> {
        self.answers.write_all(&word.to_ne_bytes())
    }

    fn receive(&mut self) -> Option<u32> {
        let mut word = [0; 4];
        self.requests.read_exact(&mut word).ok().map(|()| u32::from_ne_bytes(word))
    }
}
