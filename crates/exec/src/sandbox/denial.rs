//! What the sandbox has denied.

use std::fmt;
use std::sync::Mutex;

/// Paths and addresses may come from the input, so there is no end to distinct denials.
const MOST_LISTED: usize = 16;

/// Of all programs that this process has run, save those that were told of success.
static COUNTS: Mutex<Vec<(Denial, u64)>> = Mutex::new(Vec::new());

/// A call that would have worked without the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    /// Such as "writing /etc/x".
    pub what: String,
    /// Such as "--allow-write /etc".
    pub flag: String,
}

impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({} allows it)", self.what, self.flag)
    }
}

impl Denial {
    fn is_like(&self, other: &Self) -> bool {
        self.flag == other.flag && (self.what == other.what || self.flag.starts_with("--allow-write"))
    }
}

/// How often each thing has been denied since this process began, in the order of their first times. The first
/// write that one flag would allow stands for them all.
pub fn denial_counts() -> Vec<(Denial, u64)> {
    COUNTS.lock().map(|counts| counts.clone()).unwrap_or_default()
}

fn count(counts: &mut Vec<(Denial, u64)>, mut denial: Denial) {
    if counts.len() >= MOST_LISTED && !counts.iter().any(|(known, _)| known.is_like(&denial)) {
        denial = Denial { what: "more than can be listed".into(), flag: "--no-sandbox".into() };
    }
    match counts.iter_mut().find(|(known, _)| known.is_like(&denial)) {
        Some((_, count)) => *count += 1,
        None => counts.push((denial, 1)),
    }
}

/// The denials in one scratch folder.
pub(super) struct Denials {
    pub feigns: bool,
    pub counts: Vec<(Denial, u64)>,
}

impl Denials {
    /// Fails with `error`, unless the call is to be feigned.
    pub fn deny(&mut self, what: &str, flag: &str, error: rustix::io::Errno) -> rustix::io::Result<()> {
        let printable = |text: &str| text.replace(char::is_control, "?");
        let denial = Denial { what: printable(what), flag: printable(flag) };
        count(&mut self.counts, denial.clone());
        if self.feigns {
            return Ok(());
        }
        COUNTS.lock().into_iter().for_each(|mut counts| count(&mut counts, denial.clone()));
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_bounded_and_every_denial_is_counted() {
        let mut counts = Vec::new();
        for number in 0..100 {
            let folder = format!("/{}", number / 2);
            let (what, flag) = (format!("writing {folder}/{number}"), format!("--allow-write {folder}"));
            count(&mut counts, Denial { what, flag });
        }
        assert_eq!(
            (counts[1].0.to_string(), counts[1].1),
            ("writing /1/2 (--allow-write /1 allows it)".into(), 2)
        );
        assert_eq!(counts.len(), MOST_LISTED + 1);
        assert_eq!(counts.iter().map(|(_, count)| count).sum::<u64>(), 100);
    }
}
