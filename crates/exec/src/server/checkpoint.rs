//! Whether a server's runs start at a checkpoint.

use asiago_abi::{Command, OBSTACLE_DESCRIPTORS, OBSTACLE_TOO_LARGE, Reply};

use super::Server;
use crate::watch::Ending;
use crate::{Reset, Want};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkpoint {
    /// The next process is asked for one.
    Wanted,
    /// Each run skips this much work.
    Taken(u64),
    /// Each run does this much work that it would skip in another server, and perhaps why.
    Missed(u64, Option<&'static str>),
}

impl Checkpoint {
    pub const NONE: Self = Self::Missed(0, None);

    /// A limit on work is made for runs that start at the checkpoint.
    pub fn widen(self, limit: u64) -> u64 {
        if let Self::Missed(work, _) = self { limit.saturating_add(work) } else { limit }
    }

    /// Whether a run from the start might not meet this obstacle to a reset.
    pub fn may_cause(self, obstacle: u32) -> bool {
        let mappings =
            [libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_mprotect, libc::SYS_madvise];
        matches!(self, Self::Taken(_))
            && (mappings.contains(&obstacle.into())
                || [OBSTACLE_TOO_LARGE, OBSTACLE_DESCRIPTORS].contains(&obstacle))
    }

    /// For the user.
    pub fn describe(self) -> Option<String> {
        match self {
            Self::Taken(work) => {
                Some(format!("runs start at a checkpoint, which skips {work} units of work"))
            }
            Self::Missed(_, Some(why)) => Some(format!("the checkpoint was dropped, since {why}")),
            Self::Wanted | Self::Missed(_, None) => None,
        }
    }
}

impl Server {
    /// Call it after the warm-up. Returns false if the process is lost, and then asks no later one.
    pub(super) fn take_checkpoint(&mut self) -> bool {
        if matches!(self.checkpoint, Checkpoint::Missed(..)) || self.reset.value == Reset::None {
            return true;
        }
        let is_alive =
            matches!(self.exchange(Command::Checkpoint, Want::Digest, None, 0), Ending::Reply(Reply::Done));
        let header = self.memory.header();
        self.checkpoint = match is_alive && header.has_checkpoint != 0 {
            true => Checkpoint::Taken(header.checkpoint_work),
            false => Checkpoint::Missed(header.checkpoint_work, None),
        };
        is_alive
    }

    /// For good.
    pub fn drop_checkpoint(&mut self, why: &'static str) {
        if let Checkpoint::Taken(work) = self.checkpoint {
            (self.checkpoint, self.process) = (Checkpoint::Missed(work, Some(why)), None);
        }
    }

    /// Another like this one, whose runs start at the beginning.
    pub fn without_checkpoint(&self) -> anyhow::Result<Self> {
        let work = if let Checkpoint::Taken(work) = self.checkpoint { work } else { 0 };
        let (reset, warm_up) = (self.reset.clone(), self.warm_up.clone());
        Self::start_with(&self.common, self.metadata, reset, warm_up, Checkpoint::Missed(work, None))
    }
}
