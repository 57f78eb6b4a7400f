//! Asks one witness after another until one of them sees what was suspected.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use asiago_store::{Bug, Witness};

use crate::options::Options;
use crate::process::End;
use crate::report::plain_report;
use crate::triage::Observation;
use crate::{Conclusion, Entry, Report, Suspicion, Triage, Verdict, group, kind, log, same_bug};

/// Stock ASan misses an access that jumps over a redzone into a live neighbour.
const LARGE_REDZONES: &str = "redzone=1024:max_redzone=2048";
/// LSan takes any stale word on the stack for a pointer. Once a harness has returned, none there counts.
const NO_STALE_POINTERS: &str = "use_stacks=0:use_registers=0";
const GO_ON: &str = "halt_on_error=0";
/// How often a bug must show with all checks, and not with the user's, to count as turned off.
const SILENT_ROUNDS: u32 = 3;
/// How many distinct errors of one run are symbolized.
const ERRORS_PER_RUN: usize = 64;

/// One suspicion on its way to a verdict.
pub(crate) struct Case<'a> {
    pub suspicion: &'a Suspicion<'a>,
    pub presumed: Bug,
    pub confirmed: Vec<Report>,
    /// Grows by what it takes to get past other bugs.
    pub options: Options,
    /// Whether a fresh process died of something else.
    cut_short: bool,
    suppressed_leaks: bool,
}

impl Case<'_> {
    /// Sanitizers name one wild access differently as their layouts differ, so for a fatal suspect any
    /// fatal error will do.
    fn is_explained_by(&self, sanitizer: &str, kind: &str) -> bool {
        let fatal = !kind::is_survivable(self.suspicion.sanitizer, self.suspicion.kind);
        kind == self.suspicion.kind || (fatal && !kind::is_survivable(sanitizer, kind))
    }

    pub fn is_explained(&self) -> bool {
        self.confirmed.iter().any(|report| self.is_explained_by(&report.bug.sanitizer, &report.bug.kind))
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

    pub fn unconfirmed(&self) -> Conclusion {
        let explanation = "Unconfirmed: no fresh process showed this again. It may depend on earlier inputs, \
            on timing or on the layout of memory, or it may be a false alarm.";
        Conclusion::Unconfirmed(Box::new(plain_report(self.presumed.clone(), explanation)))
    }

    /// Confirms what only an executor can see, on that executor's word.
    pub fn confirm_as(&mut self, mut bug: Bug, message: String, explanation: &str) -> Conclusion {
        (bug.message, bug.confirmed_by) = (message, Some(Witness::Asiago));
        self.confirmed.push(plain_report(bug, explanation));
        Conclusion::Confirmed
    }
}

impl Triage {
    pub fn confirm(&mut self, suspicion: &Suspicion) -> Result<Verdict> {
        let presumed = self.presume(suspicion)?;
        self.look_for(suspicion, presumed)
    }

    /// As [`confirm`](Self::confirm), for a bug that is known by other means than the suspicion's stack.
    pub fn look_for(&mut self, suspicion: &Suspicion, presumed: Bug) -> Result<Verdict> {
        let mut case = Case {
            suspicion,
            presumed,
            confirmed: Vec::new(),
            options: Options { look_for_leaks: suspicion.kind == kind::LEAK, ..Options::default() },
            cut_short: false,
            suppressed_leaks: false,
        };
        let mut conclusion = match suspicion.kind {
            kind::TIMEOUT => self.confirm_hang(&mut case)?,
            kind::EXIT | kind::OUT_OF_MEMORY => self.confirm_limit(&mut case)?,
            _ if suspicion.sanitizer == "type" => self.confirm_type(&mut case)?,
            _ => match self.confirm_error(&mut case)? {
                Conclusion::Confirmed if case.is_explained_elsewhere() => Conclusion::Undecided,
                conclusion => conclusion,
            },
        };
        let unconfirmed =
            if let Conclusion::Unconfirmed(report) = &mut conclusion { Some(&mut **report) } else { None };
        for Report { bug, .. } in case.confirmed.iter_mut().chain(unconfirmed) {
            let culprit = group::culprit(&bug.kind, &bug.frames);
            bug.source = culprit.map(|frame| self.sources.quote(frame)).unwrap_or_default();
        }
        Ok(Verdict { confirmed: case.confirmed, conclusion })
    }

    fn confirm_error(&mut self, case: &mut Case) -> Result<Conclusion> {
        let Suspicion { sanitizer, kind, executable, input, .. } = *case.suspicion;
        let (stock, stock_memory) = (self.config.stock.clone(), self.config.stock_memory.clone());
        let fatal = !kind::is_survivable(sanitizer, kind);

        if let Some(stock) = stock.as_deref().filter(|_| sanitizer != "memory") {
            if self.ask(case, stock, Witness::Stock)? {
                return Ok(Conclusion::Confirmed);
            }
            if fatal {
                case.options.asan.push(LARGE_REDZONES);
                if self.ask(case, stock, Witness::StockLargeRedzones)? {
                    return Ok(Conclusion::Confirmed);
                }
            } else if kind == kind::LEAK && self.config.entry == Entry::Harness && !case.cut_short {
                case.options.lsan.push(NO_STALE_POINTERS);
                if self.ask(case, stock, Witness::Stock)? {
                    return Ok(Conclusion::Confirmed);
                }
            }
            if case.cut_short {
                return Ok(Conclusion::Undecided);
            }
            // A flaky bug can show in just the run with all checks by chance, so that has to repeat.
            let witness = if fatal { Witness::StockLargeRedzones } else { Witness::Stock };
            let mut rounds = 0;
            while !case.suppressed_leaks
                && rounds < SILENT_ROUNDS
                && self.shows_with_all_checks(case, stock)?
            {
                if self.ask(case, stock, witness)? {
                    return Ok(Conclusion::Confirmed);
                }
                rounds += 1;
            }
            if case.suppressed_leaks || rounds == SILENT_ROUNDS {
                return Ok(Conclusion::Silenced);
            }
        }
        if let Some(stock_memory) = stock_memory.as_deref().filter(|_| fatal)
            && self.ask(case, stock_memory, Witness::StockMemory)?
        {
            return Ok(Conclusion::Confirmed);
        }
        // For leaks and uninitialized values our runtime knows less than stock, which has the last word.
        if self.is_ours(executable) && kind != kind::LEAK && sanitizer != "memory" {
            let mut run = self.observe(executable, input, None, self.ample_limits())?;
            run.errors.retain(|error| case.is_explained_by(&error.sanitizer, &error.kind));
            self.collect(case, &run, Witness::Asiago)?;
        }
        Ok(if case.is_explained() { Conclusion::Confirmed } else { case.unconfirmed() })
    }

    /// TySan both suspects and confirms. It reads no suppressions, so we do.
    fn confirm_type(&mut self, case: &mut Case) -> Result<Conclusion> {
        if self.type_suppressions.cover(&case.presumed) {
            return Ok(Conclusion::Silenced);
        }
        if let Some(stock) = self.config.stock_type.clone() {
            self.ask(case, &stock, Witness::StockType)?;
        }
        case.confirmed.retain(|report| !self.type_suppressions.cover(&report.bug));
        Ok(if case.has(&case.presumed) { Conclusion::Confirmed } else { case.unconfirmed() })
    }

    /// Stock describes one allocation that is too large, but knows neither a limit on the total nor that
    /// a harness must not exit.
    fn confirm_limit(&mut self, case: &mut Case) -> Result<Conclusion> {
        let (message, explanation) = if case.suspicion.kind == kind::EXIT {
            ("the harness called exit".into(), "A harness must return, whatever its input.")
        } else {
            if let Some((stock, witness)) = self.first_stock()
                && self.ask(case, &stock, witness)?
            {
                return Ok(Conclusion::Confirmed);
            }
            let message = format!("more than {} MiB in use", self.config.memory_limit >> 20);
            (message, "The stack is that of the allocation that went over --memory-limit.")
        };
        if !case.suspicion.repeated {
            return Ok(case.unconfirmed());
        }
        Ok(case.confirm_as(case.presumed.clone(), message, explanation))
    }

    pub(crate) fn first_stock(&self) -> Option<(std::path::PathBuf, Witness)> {
        let memory = self.config.stock_memory.clone().map(|path| (path, Witness::StockMemory));
        self.config.stock.clone().map(|path| (path, Witness::Stock)).or(memory)
    }

    /// Runs a stock variant until nothing harmless stands between it and the suspect.
    fn ask(&mut self, case: &mut Case, stock: &Path, witness: Witness) -> Result<bool> {
        let mut limits = self.ample_limits();
        if case.suspicion.kind == kind::OUT_OF_MEMORY {
            // An input that hoards memory need not be watched doing it again.
            limits.memory = self.config.memory_limit.min(limits.memory / 8).max(256 << 20);
        }
        loop {
            let run = self.observe(stock, case.suspicion.input, Some(&case.options), limits)?;
            self.collect(case, &run, witness)?;
            if case.has(&case.presumed) || !get_past(case, &run) {
                return Ok(case.is_explained());
            }
        }
    }

    fn shows_with_all_checks(&mut self, case: &Case, stock: &Path) -> Result<bool> {
        let mut options = Options { all_checks: true, ..case.options.clone() };
        options.asan.push(GO_ON);
        let run = self.observe(stock, case.suspicion.input, Some(&options), self.ample_limits())?;
        Ok(own_errors(&run).any(|error| case.is_explained_by(&error.sanitizer, &error.kind)))
    }

    /// Keeps the bugs of a run.
    pub(crate) fn collect(&mut self, case: &mut Case, run: &Observation, witness: Witness) -> Result<()> {
        case.suppressed_leaks |= run.suppressed_leaks;
        let mut seen = HashSet::new();
        let distinct =
            own_errors(run).filter(|error| seen.insert((&error.kind, &error.stack, &error.source)));
        for error in distinct.take(ERRORS_PER_RUN) {
            let mut report = self.report(error, run, witness)?;
            report.bug.environment = case.options.settings();
            // What the set-up leaks is no input's doing.
            let in_set_up = report.bug.frames.iter().any(|frame| frame.function == "LLVMFuzzerInitialize");
            if !(case.has(&report.bug) || (in_set_up && error.kind == kind::LEAK)) {
                case.confirmed.push(report);
            }
            // After this one, memory is no longer what the program thinks, and the rest may be its echo.
            if !kind::is_survivable(&error.sanitizer, &error.kind) {
                case.cut_short = true;
                break;
            }
        }
        Ok(())
    }
}

/// Changes the options so that the next run goes on where this one stopped. Returns whether it could.
pub(crate) fn get_past(case: &mut Case, run: &Observation) -> bool {
    let Some(last) = run.errors.last().filter(|last| kind::stops_needlessly(&last.kind)) else {
        return false;
    };
    let option = kind::off_switch(&last.kind).filter(|_| last.kind != case.suspicion.kind).unwrap_or(GO_ON);
    let is_new = ![option, GO_ON].iter().any(|option| case.options.asan.contains(option));
    if is_new {
        case.options.asan.push(option);
    }
    is_new
}

/// Without the abort that we sent.
fn own_errors(run: &Observation) -> impl Iterator<Item = &log::Error> {
    run.errors.iter().filter(|error| run.end == End::ByItself || error.kind != kind::ABORT)
}
