//! What a server's replies, deaths and stalls lead to. Nothing here touches a process.

use std::time::Duration;

use anyhow::Result;
use asiago_abi::{Interrupt, Kind, Reply};

use crate::watch::Ending;
use crate::{Metadata, Reset, obstacle};

/// How often in a row a server may fail with no input to blame.
const MAX_STALLS: u32 = 6;
const ODD_STALLS: u32 = 3;
/// A program that has started before gets this many tries to do so again, with ever longer waits.
const RELAUNCHES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The reset to take instead, and why, if what set-up has shown rules this one out.
pub fn after_set_up(
    reset: Reset,
    metadata: Metadata,
    is_harness: bool,
    has_threads: bool,
) -> Option<(Reset, &'static str)> {
    Some(match reset {
        Reset::None if !is_harness => (Reset::Fork, "a program with main can run only once without a reset"),
        Reset::Snapshot | Reset::Fork if is_harness && has_threads => {
            (Reset::None, "the harness starts threads during set-up, and a child process would lack them")
        }
        Reset::Snapshot if has_threads => (Reset::Fork, "the program starts threads before main"),
        Reset::Snapshot if metadata == Metadata::Stock => {
            (Reset::Fork, "a stock sanitizer's state cannot be put back in place")
        }
        _ => return None,
    })
}

/// What is known of a batch that broke off.
pub struct Breakdown {
    pub ending: Ending,
    pub signal: Option<i32>,
    pub reset: Reset,
    /// The first input that has no result, and the last that was started.
    pub next: u32,
    pub started: Option<u32>,
    /// Whether the shared memory shows that a run was under way, or was being ended.
    pub in_run: bool,
    pub obstacle: u32,
}

#[derive(Debug, PartialEq)]
pub enum Recovery {
    /// Inputs before this one were not verified, and may have left the cause behind.
    CarefulThrough(u32),
    FallBackToFork(String),
    /// No input is to blame.
    Retry,
    /// The next input is, beyond doubt.
    Blame(Kind),
}

impl Breakdown {
    pub fn recovery(&self) -> Recovery {
        let child_died = self.reset == Reset::Fork && matches!(self.ending, Ending::Reply(_));
        match (self.started, &self.ending) {
            (Some(started), _) if started > self.next => Recovery::CarefulThrough(started),
            (_, Ending::Reply(Reply::Obstacle)) => {
                Recovery::FallBackToFork(obstacle::describe(self.obstacle))
            }
            _ if self.reset == Reset::Snapshot && self.signal == Some(libc::SIGSYS) => {
                Recovery::FallBackToFork("the program blocks SIGSYS, which a reset in place needs".into())
            }
            _ if self.started == Some(self.next) && (self.in_run || child_died) => {
                Recovery::Blame(self.kind())
            }
            _ => Recovery::Retry,
        }
    }

    fn kind(&self) -> Kind {
        match (&self.ending, self.signal) {
            (Ending::Stuck(Interrupt::Slow), _) => Kind::Slow,
            (Ending::Stuck(Interrupt::Timeout), _) => Kind::Timeout,
            (Ending::Stuck(Interrupt::OutOfMemory), _) | (_, Some(libc::SIGKILL)) => Kind::OutOfMemory,
            (_, Some(libc::SIGSEGV)) => Kind::Segv,
            (_, Some(libc::SIGBUS)) => Kind::Bus,
            (_, Some(libc::SIGFPE)) => Kind::Fpe,
            (_, Some(libc::SIGILL)) => Kind::Ill,
            (_, Some(libc::SIGTRAP)) => Kind::Trap,
            (_, Some(_)) => Kind::Abort,
            (_, None) => Kind::Exit,
        }
    }
}

/// Counts the exchanges in a row that gave no result.
#[derive(Default)]
pub struct Stalls(u32);

#[derive(Debug, PartialEq)]
pub enum Next {
    GoOn,
    /// New memory, an empty folder and one input at a time.
    StartAfresh,
    GiveUp,
}

impl Stalls {
    pub fn after(&mut self, gave_result: bool) -> Next {
        self.0 = if gave_result { 0 } else { self.0 + 1 };
        match self.0 {
            ..ODD_STALLS => Next::GoOn,
            ODD_STALLS..=MAX_STALLS => Next::StartAfresh,
            _ => Next::GiveUp,
        }
    }
}

/// A set-up can fail for a passing reason, such as a lack of memory. Returns false if told to stop.
pub fn relaunch(
    mut launch: impl FnMut() -> Result<()>,
    stopped: impl Fn() -> bool,
    mut wait: impl FnMut(Duration),
) -> Result<bool> {
    let mut tries = 0;
    loop {
        tries += 1;
        match launch() {
            Ok(()) => return Ok(true),
            Err(_) if stopped() => return Ok(false),
            Err(error) if tries == RELAUNCHES => return Err(error),
            Err(_) => wait(FIRST_WAIT * (1 << tries)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Recovery::*;
    use super::*;

    /// A process that died of this signal in the run of input 2.
    fn died(signal: i32) -> Breakdown {
        let (ending, signal, reset) = (Ending::Gone, Some(signal), Reset::Snapshot);
        Breakdown { ending, signal, reset, next: 2, started: Some(2), in_run: true, obstacle: 0 }
    }

    #[test]
    fn an_input_is_blamed_only_beyond_doubt() {
        let segv = || died(libc::SIGSEGV);
        let child = || Breakdown { ending: Ending::Reply(Reply::Died), in_run: false, ..segv() };
        for (breakdown, recovery) in [
            (segv(), Blame(Kind::Segv)),
            (died(libc::SIGKILL), Blame(Kind::OutOfMemory)),
            (died(libc::SIGTERM), Blame(Kind::Abort)),
            (Breakdown { signal: None, ..segv() }, Blame(Kind::Exit)),
            (Breakdown { ending: Ending::Stuck(Interrupt::Slow), ..died(libc::SIGKILL) }, Blame(Kind::Slow)),
            (Breakdown { started: Some(5), ..segv() }, CarefulThrough(5)),
            (Breakdown { started: Some(1), ..segv() }, Retry),
            (Breakdown { started: None, ..segv() }, Retry),
            (child(), Retry),
            (Breakdown { reset: Reset::Fork, ..child() }, Blame(Kind::Segv)),
            (Breakdown { reset: Reset::Fork, ending: Ending::Gone, ..child() }, Retry),
        ] {
            assert_eq!(breakdown.recovery(), recovery);
        }
    }

    #[test]
    fn what_a_reset_in_place_cannot_do_is_no_bug() {
        let met = || Breakdown {
            ending: Ending::Reply(Reply::Obstacle),
            obstacle: libc::SYS_brk as u32,
            ..died(0)
        };
        assert!(matches!(met().recovery(), FallBackToFork(why) if why.contains("program break")));
        assert_eq!(Breakdown { started: Some(3), ..met() }.recovery(), CarefulThrough(3));
        assert!(matches!(died(libc::SIGSYS).recovery(), FallBackToFork(_)));
        assert_eq!(Breakdown { reset: Reset::Fork, ..died(libc::SIGSYS) }.recovery(), Blame(Kind::Abort));
    }

    #[test]
    fn set_up_rules_out_resets() {
        for (reset, metadata, is_harness, has_threads, instead) in [
            (Reset::Snapshot, Metadata::MinShadow, true, false, None),
            (Reset::Snapshot, Metadata::Stock, true, false, Some(Reset::Fork)),
            (Reset::Snapshot, Metadata::Stock, true, true, Some(Reset::None)),
            (Reset::Snapshot, Metadata::Tree, false, true, Some(Reset::Fork)),
            (Reset::None, Metadata::Tree, false, false, Some(Reset::Fork)),
        ] {
            assert_eq!(after_set_up(reset, metadata, is_harness, has_threads).map(|to| to.0), instead);
        }
    }

    #[test]
    fn only_stalls_in_a_row_lead_to_giving_up() {
        let mut stalls = Stalls::default();
        for (gave_result, last) in [(true, Next::GoOn), (false, Next::GiveUp)] {
            (1..ODD_STALLS).for_each(|_| assert_eq!(stalls.after(false), Next::GoOn));
            (ODD_STALLS..=MAX_STALLS).for_each(|_| assert_eq!(stalls.after(false), Next::StartAfresh));
            assert_eq!(stalls.after(gave_result), last);
        }
    }

    #[test]
    fn a_start_is_tried_again_until_it_is_hopeless_or_unwanted() {
        let check = |failures: u32, stopped: bool| {
            let (mut tries, mut waits) = (0..failures, Vec::new());
            let launch = || tries.next().map_or(Ok(()), |_| anyhow::bail!("no memory"));
            let result = relaunch(launch, || stopped, |wait| waits.push(wait.as_millis()));
            (result.ok(), waits)
        };
        assert_eq!(check(2, false), (Some(true), vec![200, 400]));
        assert_eq!(check(9, false), (None, vec![200, 400, 800]));
        assert_eq!(check(9, true), (Some(false), vec![]));
    }
}
