//! Links from the machine's temporary folders to private files, each for the length of one call.
//!
//! Some calls, such as `chdir` and `execve`, cannot be made on a program's behalf. So the kernel makes them, and
//! finds a link where the program believes its file to be. No supervised program sees such a link.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::call::Answer;
use super::view::{Area, Place, View, is_bridge};

/// By then a thread has got past the link, even on a busy machine. Usually its next call says so sooner.
pub const LIFETIME: Duration = Duration::from_secs(1);

struct Bridge {
    link: PathBuf,
    thread: u32,
    built: Instant,
}

#[derive(Default)]
pub struct Bridges(Vec<Bridge>);

impl Bridges {
    /// Lets the kernel make a call that leads to this place.
    pub fn cross(&mut self, view: &View, thread: u32, place: &Place) -> Answer {
        let is_first = |step: &&PathBuf| !place.private_steps.iter().any(|it| Some(&**it) == step.parent());
        for link in place.private_steps.iter().filter(is_first).filter(|it| view.area(it) == Area::Temporary)
        {
            if self.0.iter().any(|bridge| bridge.link == *link) || build(link, &view.private_path(link)) {
                self.0.push(Bridge { link: link.clone(), thread, built: Instant::now() });
            } else if is_bridge(link) {
                return rustix::io::Errno::BUSY.into();
            }
        }
        Answer::Proceed
    }

    /// Removes those that are old, and those of a thread that is known to be past them.
    pub fn tidy(&mut self, thread: Option<u32>) {
        self.remove(|bridge| Some(bridge.thread) == thread || bridge.built.elapsed() >= LIFETIME);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn remove(&mut self, is_done: impl FnMut(&mut Bridge) -> bool) {
        for done in self.0.extract_if(.., is_done).collect::<Vec<_>>() {
            if !self.0.iter().any(|bridge| bridge.link == done.link) && is_bridge(&done.link) {
                let _ = fs::remove_file(done.link);
            }
        }
    }
}

impl Drop for Bridges {
    fn drop(&mut self) {
        self.remove(|_| true);
    }
}

/// Waits its turn if another executor's program uses the same name.
fn build(link: &Path, target: &Path) -> bool {
    let started = Instant::now();
    while let Err(error) = symlink(target, link) {
        let is_taken = error.kind() == std::io::ErrorKind::AlreadyExists;
        let is_machines = || !is_bridge(link) && fs::symlink_metadata(link).is_ok_and(|it| !it.is_symlink());
        if !is_taken || is_machines() || started.elapsed() > 3 * LIFETIME {
            return false;
        }
        thread::sleep(Duration::from_micros(100));
    }
    true
}
