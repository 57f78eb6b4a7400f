//! Tells whether a program with `main` has looked at its input file.

use std::fs::{self, File, FileTimes};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// Closing an inotify instance takes milliseconds, so one serves all runs.
#[derive(Default)]
pub struct ReadWatch(Option<OwnedFd>);

impl ReadWatch {
    /// The watch ends with the file.
    pub fn watch(&mut self, file: &Path) -> Result<i32> {
        // Mapping standard input makes no event, but it moves the time of access.
        File::open(file)?.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH))?;
        let events = match &mut self.0 {
            Some(events) => events,
            none => none.insert(
                inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                    .context("cannot watch the input file; raise fs.inotify.max_user_instances")?,
            ),
        };
        inotify::add_watch(events, file, WatchFlags::OPEN | WatchFlags::ACCESS)
            .context("cannot watch the input file; raise fs.inotify.max_user_watches")
    }

    pub fn was_read(&self, watch: i32, file: &Path) -> bool {
        let mut was_read =
            fs::metadata(file).and_then(|file| file.accessed()).ok() > Some(SystemTime::UNIX_EPOCH);
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = self.0.as_ref().map(|events| inotify::Reader::new(events, &mut buffer));
        while let Some(Ok(event)) = events.as_mut().map(inotify::Reader::next) {
            was_read |= event.wd() == watch && event.events().intersects(ReadFlags::OPEN | ReadFlags::ACCESS);
        }
        was_read
    }
}
