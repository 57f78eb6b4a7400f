//! Asks one witness after another until one of them sees what was suspected.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use asiago_store::{Bug, Kind, Sanitizer, Witness};

use crate::observe::Observation;
use crate::options::Options;
use crate::report::plain_report;
use crate::{Conclusion, Doubt, Entry, Report, Suspicion, Triage, Verdict, same_bug};

/// Stock ASan misses an access that jumps over a redzone into a live neighbour.
const LARGE_REDZONES: &str = "redzone=1024:max_redzone=2048";
/// LSan takes any stale word on the stack for a pointer. Once a harness has returned, none there counts.
pub(crate) const NO_STALE_POINTERS: &str = "use_stacks=0:use_registers=0";
pub(crate) const GO_ON: &str = "halt_on_error=0";
/// How often a bug must show with all checks, and not with the user's, to count as turned off.
pub(crate) const SILENT_ROUNDS: u32 = 3;
/// How many distinct errors of one run are symbolized.
pub(crate) const ERRORS_PER_RUN: usize = 64;

/// One suspicion on its way to a verdict.
pub(crate) struct Inquiry<'a> {
    pub suspicion: &'a Suspicion<'a>,
    pub presumed: Bug,
    pub confirmed: Vec<Report>,
    /// Grows by what it takes to get past other bugs.
    pub options: Options,
    /// Whether a fresh process died of something else.
    cut_short: bool,
    suppressed_leaks: bool,
    /// Why a witness that did not see the bug could not have.
    pub doubt: Option<Doubt>,
}

impl Inquiry<'_> {
    /// Sanitizers name one wild access differently as their layouts differ, so for a fatal suspect any
    /// fatal error will do.
    fn is_explained_by(&self, sanitizer: Sanitizer, kind: &Kind) -> bool {
        let fatal = !self.suspicion.kind.is_survivable(self.suspicion.sanitizer);
        kind == self.suspicion.kind || (fatal && !kind.is_survivable(sanitizer))
    }

    pub fn is_explained(&self) -> bool {
        self.confirmed.iter().any(|report| self.is_explained_by(report.bug.sanitizer, &report.bug.kind))
    }

    /// A witness that dies at another line may have passed the suspected bug without seeing it.
    fn is_explained_elsewhere(&self) -> bool {
        let is_there = |report: &Report| {
            same_bug(&report.bug, &self.presumed)
                || self.presumed.frames.first().is_none_or(|top| report.bug.frames.contains(top))
        };
        !self.confirmed.iter().any(is_there)
    }

    fn has(&self, bug: &Bug) -> bool {
        self.confirmed.iter().any(|report| same_bug(&report.bug, bug))
    }

    /// `otherwise` holds if every witness could tell, and none saw the bug.
    pub fn conclude(&self, otherwise: Conclusion) -> Conclusion {
        match &self.doubt {
            _ if self.is_explained() => Conclusion::Shown,
            Some(doubt) => Conclusion::Unjudged(doubt.clone()),
            None => otherwise,
        }
    }

    /// Confirms what only an executor can see, on that executor's word.
    pub fn confirm_as(&mut self, mut bug: Bug, message: String, explanation: &str) -> Conclusion {
        (bug.message, bug.confirmed_by) = (message, Some(Witness::Asiago));
        self.confirmed.push(plain_report(bug, explanation));
        Conclusion::Shown
    }
}

impl Triage {
    pub fn confirm(&mut self, suspicion: &Suspicion) -> Result<Verdict> {
        let presumed = self.presume(suspicion);
        self.look_for(suspicion, presumed)
    }

    /// As [`confirm`](Self::confirm), for a bug that is known by other means than the suspicion's stack.
    pub fn look_for(&mut self, suspicion: &Suspicion, presumed: Bug) -> Result<Verdict> {
        let mut inquiry = Inquiry {
            suspicion,
            presumed,
            confirmed: Vec::new(),
            options: Options { look_for_leaks: *suspicion.kind == Kind::Leak, ..Options::default() },
            cut_short: false,
            suppressed_leaks: false,
            doubt: None,
        };
        let conclusion = match suspicion.kind {
            Kind::Timeout => self.confirm_hang(&mut inquiry)?,
            Kind::Exit | Kind::OutOfMemory => self.confirm_limit(&mut inquiry)?,
            Kind::DataRace => self.confirm_race(&mut inquiry)?,
            _ if !suspicion.sanitizer.row().shares_process && suspicion.sanitizer.row().goes_on => {
                self.confirm_alone(&mut inquiry)?
            }
            _ => match self.confirm_error(&mut inquiry)? {
                Conclusion::Shown if inquiry.is_explained_elsewhere() => {
                    Conclusion::Unjudged(Doubt::OtherBug)
                }
                conclusion => conclusion,
            },
        };
        inquiry.confirmed.iter_mut().for_each(|report| self.complete(&mut report.bug));
        Ok(Verdict { confirmed: inquiry.confirmed, conclusion })
    }

    fn confirm_error(&mut self, inquiry: &mut Inquiry) -> Result<Conclusion> {
        let Suspicion { sanitizer, kind, executable, case, .. } = *inquiry.suspicion;
        let stock = self.config.stock.clone();
        let fatal = !kind.is_survivable(sanitizer);

        if let Some(stock) = stock.as_deref().filter(|_| sanitizer.row().shares_process) {
            if self.ask(inquiry, stock, Witness::Stock)? {
                return Ok(Conclusion::Shown);
            }
            if fatal {
                inquiry.options.asan.push(LARGE_REDZONES);
                if self.ask(inquiry, stock, Witness::StockLargeRedzones)? {
                    return Ok(Conclusion::Shown);
                }
            } else if *kind == Kind::Leak && self.config.entry == Entry::Harness && !inquiry.cut_short {
                inquiry.options.lsan.push(NO_STALE_POINTERS);
                if self.ask(inquiry, stock, Witness::Stock)? {
                    return Ok(Conclusion::Shown);
                }
            }
            if inquiry.cut_short {
                return Ok(Conclusion::Unjudged(Doubt::OtherBug));
            }
            if let Some(denied @ Doubt::Denied(_)) = &inquiry.doubt {
                return Ok(Conclusion::Unjudged(denied.clone()));
            }
            // A flaky bug can show in just the run with all checks by chance, so that has to repeat.
            let witness = if fatal { Witness::StockLargeRedzones } else { Witness::Stock };
            let mut rounds = 0;
            while !inquiry.suppressed_leaks
                && rounds < SILENT_ROUNDS
                && self.shows_with_all_checks(inquiry, stock, true)?
            {
                if self.ask(inquiry, stock, witness)? {
                    return Ok(Conclusion::Shown);
                }
                rounds += 1;
            }
            if inquiry.suppressed_leaks || rounds == SILENT_ROUNDS {
                let is_off =
                    !inquiry.suppressed_leaks && self.shows_with_all_checks(inquiry, stock, false)?;
                return Ok(Conclusion::Unjudged(if is_off { Doubt::CheckOff } else { Doubt::Suppressed }));
            }
        }
        // An uninitialized value can crash one build and not another.
        if let Some((stock, witness)) =
            self.stock_alone(sanitizer).or_else(|| self.stock_alone(Sanitizer::Memory))
            && fatal
            && self.ask(inquiry, &stock, witness)?
        {
            return Ok(Conclusion::Shown);
        }
        // For leaks and uninitialized values our runtime knows less than stock, which has the last word
        // if it could speak.
        let knows_less = *kind == Kind::Leak || !sanitizer.row().shares_process;
        if self.is_ours(executable)
            && !self.may_mistake(sanitizer)
            && (!knows_less || matches!(inquiry.doubt, Some(Doubt::DidNotRun(_))))
        {
            let mut run = self.observe(executable, case, None, self.ample_limits())?;
            run.errors.retain(|error| inquiry.is_explained_by(error.sanitizer, &error.kind));
            self.collect(inquiry, &run, Witness::Asiago)?;
        }
        Ok(inquiry.conclude(Conclusion::NotShown))
    }

    /// One run has all that such a sanitizer reports. TySan reads no suppressions, so we do.
    fn confirm_alone(&mut self, inquiry: &mut Inquiry) -> Result<Conclusion> {
        if self.type_suppressions.cover(&inquiry.presumed) {
            return Ok(Conclusion::Unjudged(Doubt::Suppressed));
        }
        if let Some((stock, witness)) = self.stock_alone(inquiry.suspicion.sanitizer) {
            self.ask(inquiry, &stock, witness)?;
        }
        inquiry.confirmed.retain(|report| !self.type_suppressions.cover(&report.bug));
        Ok(match inquiry.doubt.take() {
            _ if inquiry.has(&inquiry.presumed) => Conclusion::Shown,
            doubt => doubt.map_or(Conclusion::NotShown, Conclusion::Unjudged),
        })
    }

    /// Stock describes one allocation that is too large, but knows neither a limit on the total nor that
    /// a harness must not exit.
    fn confirm_limit(&mut self, inquiry: &mut Inquiry) -> Result<Conclusion> {
        let (message, explanation) = if *inquiry.suspicion.kind == Kind::Exit {
            let Suspicion { executable, case, .. } = *inquiry.suspicion;
            let run = self.observe(executable, case, None, self.ample_limits())?;
            if let Some(denied @ Doubt::Denied(_)) = run.doubt {
                return Ok(Conclusion::Unjudged(denied));
            }
            ("the harness called exit".into(), "A harness must return, whatever its input.")
        } else {
            if let Some((stock, witness)) = self.first_stock()
                && self.ask(inquiry, &stock, witness)?
            {
                return Ok(Conclusion::Shown);
            }
            let message = format!("more than {} MiB in use", self.config.memory_limit >> 20);
            (message, "The stack is that of the allocation that went over --memory-limit.")
        };
        if !inquiry.suspicion.repeated {
            return Ok(Conclusion::NotShown);
        }
        Ok(inquiry.confirm_as(inquiry.presumed.clone(), message, explanation))
    }

    pub(crate) fn first_stock(&self) -> Option<(PathBuf, Witness)> {
        self.config
            .stock
            .clone()
            .map(|path| (path, Witness::Stock))
            .or_else(|| self.stock_alone(Sanitizer::Memory))
    }

    pub(crate) fn stock_alone(&self, sanitizer: Sanitizer) -> Option<(PathBuf, Witness)> {
        Some((self.config.stock_alone.get(&sanitizer)?.clone(), Witness::StockAlone(sanitizer)))
    }

    /// Runs a stock variant until nothing harmless stands between it and the suspect.
    fn ask(&mut self, inquiry: &mut Inquiry, stock: &Path, witness: Witness) -> Result<bool> {
        let mut limits = self.ample_limits();
        if *inquiry.suspicion.kind == Kind::OutOfMemory {
            // An input that hoards memory need not be watched doing it again.
            limits.memory = self.config.memory_limit.min(limits.memory / 8).max(256 << 20);
        }
        loop {
            let run = self.observe(stock, inquiry.suspicion.case, Some(&inquiry.options), limits)?;
            self.collect(inquiry, &run, witness)?;
            if inquiry.has(&inquiry.presumed) || !get_past(inquiry, &run) {
                return Ok(inquiry.is_explained());
            }
        }
    }

    fn shows_with_all_checks(&mut self, inquiry: &Inquiry, stock: &Path, unsuppressed: bool) -> Result<bool> {
        let mut options = Options { all_checks: true, unsuppressed, ..inquiry.options.clone() };
        options.asan.push(GO_ON);
        let run = self.observe(stock, inquiry.suspicion.case, Some(&options), self.ample_limits())?;
        Ok(run.own_errors().any(|error| inquiry.is_explained_by(error.sanitizer, &error.kind)))
    }

    /// Keeps the bugs of a run.
    pub(crate) fn collect(
        &mut self,
        inquiry: &mut Inquiry,
        run: &Observation,
        witness: Witness,
    ) -> Result<()> {
        inquiry.suppressed_leaks |= !run.suppressions_used.is_empty();
        inquiry.doubt = inquiry.doubt.take().or(run.doubt.clone());
        let mut seen = HashSet::new();
        let distinct =
            run.own_errors().filter(|error| seen.insert((&error.kind, &error.stack, &error.source)));
        for error in distinct.take(ERRORS_PER_RUN) {
            let mut report = self.report(error, run, witness)?;
            report.bug.environment = inquiry.options.settings();
            // What the set-up leaks is no input's doing.
            let in_set_up = report.bug.frames.iter().any(|frame| frame.function == "LLVMFuzzerInitialize");
            if !(inquiry.has(&report.bug) || (in_set_up && error.kind == Kind::Leak)) {
                inquiry.confirmed.push(report);
            }
            // After this one, memory is no longer what the program thinks, and the rest may be its echo.
            if !error.kind.is_survivable(error.sanitizer) {
                inquiry.cut_short = true;
                break;
            }
        }
        Ok(())
    }
}

/// Changes the options so that the next run goes on where this one stopped. Returns whether it could.
pub(crate) fn get_past(inquiry: &mut Inquiry, run: &Observation) -> bool {
    let Some(last) = run.errors.last().filter(|last| last.kind.stops_needlessly()) else {
        return false;
    };
    let option = last.kind.off_switch().filter(|_| last.kind != *inquiry.suspicion.kind).unwrap_or(GO_ON);
    let is_new = ![option, GO_ON].iter().any(|option| inquiry.options.asan.contains(option));
    if is_new {
        inquiry.options.asan.push(option);
    }
    is_new
}
