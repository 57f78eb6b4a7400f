//! A data race: a pair of accesses, in whichever order a run happens to make them.

use std::path::Path;

use anyhow::Result;
use asiago_store::{Bug, Case, Frame, Sanitizer};

use crate::confirm::{Inquiry, SILENT_ROUNDS};
use crate::frames::base_name;
use crate::log::{self, Address};
use crate::options::Options;
use crate::{Conclusion, Doubt, Suspicion, Triage, group};

/// One of the two.
pub(crate) struct Access {
    /// As in `atomic write of size 4`. Empty if it is not known.
    pub words: String,
    pub stack: Vec<Address>,
}

/// The accesses in TSan's report, under headings such as `Previous write of size 4 at 0x… by thread T1:`.
pub(crate) fn accesses_in(text: &str) -> [Access; 2] {
    let lines: Vec<_> = text.lines().collect();
    let mut accesses = lines.iter().enumerate().filter_map(|(at, line)| {
        let words = line.split_once(" at 0x").filter(|(_, rest)| rest.contains(" by "))?.0;
        let words = words.trim().trim_start_matches("Previous ").to_lowercase();
        Some(Access { words, stack: lines[at + 1..].iter().map_while(|line| log::frame(line)).collect() })
    });
    [(); 2].map(|()| accesses.next().unwrap_or(Access { words: String::new(), stack: Vec::new() }))
}

/// The accesses in the stack of a suspect.
pub(crate) fn accesses_of(stack: &[u64]) -> [Access; 2] {
    let mut parts = stack.split(|&address| address == asiago_abi::OTHER_ACCESS);
    [(); 2].map(|()| Access {
        words: String::new(),
        stack: parts.next().unwrap_or_default().iter().copied().map(Address::before_return).collect(),
    })
}

impl Triage {
    pub(crate) fn race(&mut self, accesses: [Access; 2], executable: &Path) -> Bug {
        let mut accesses = accesses.map(|access| (self.frames(&access.stack, executable), access.words));
        // The order must not depend on the run. An access with no frame of the program comes last.
        accesses
            .sort_by_cached_key(|(frames, _)| (frames.is_empty(), group::places(frames, &mut self.sources)));
        let [(frames, words), (other, other_words)] = accesses;
        let place = |top: &Frame| format!(" in {} at {}:{}", top.function, base_name(&top.file), top.line);
        let message = match words.is_empty() {
            true => String::new(),
            false => format!("{words}, and {other_words}{}", other.first().map(place).unwrap_or_default()),
        };
        Bug { message, ..group::race(frames, other, &mut self.sources) }
    }

    /// A race that depends on the schedule may well pass this. Trying again is the caller's part.
    pub(crate) fn confirm_race(&mut self, inquiry: &mut Inquiry) -> Result<Conclusion> {
        let Some((stock, witness)) = self.stock_alone(Sanitizer::Thread) else {
            return Ok(Conclusion::Unjudged(Doubt::DidNotRun("the thread sanitizer is not in use".into())));
        };
        let (case, limits) = (inquiry.suspicion.case, self.ample_limits());
        let unsuppressed = Options { unsuppressed: true, ..Options::default() };
        // It can show in just the run without suppressions by chance, so that has to repeat.
        for _ in 0..SILENT_ROUNDS {
            let run = self.observe(&stock, case, Some(&Options::default()), limits)?;
            self.collect(inquiry, &run, witness)?;
            if inquiry.confirmed.iter().any(|report| may_be_one_race(&inquiry.presumed, &report.bug)) {
                return Ok(Conclusion::Shown);
            }
            if let Some(doubt) = inquiry.doubt.take() {
                return Ok(Conclusion::Unjudged(doubt));
            }
            if !self.config.may_suppress_races {
                return Ok(Conclusion::NotShown);
            }
            let run = self.observe(&stock, case, Some(&unsuppressed), limits)?;
            if !self.bugs_of(&run)?.iter().any(|bug| may_be_one_race(&inquiry.presumed, bug)) {
                return Ok(Conclusion::NotShown);
            }
        }
        Ok(Conclusion::Unjudged(Doubt::Suppressed))
    }

    /// For a race that has just shown without the user's suppressions, and had not with them.
    pub(crate) fn why_race_hides(&mut self, race: &Bug, case: &Case, executable: &Path) -> Result<Doubt> {
        let (sanitizer, kind) = (race.sanitizer, &race.kind);
        let suspicion = Suspicion { case, sanitizer, kind, executable, stack: &[], repeated: false };
        Ok(match self.look_for(&suspicion, race.clone())?.conclusion {
            Conclusion::Unjudged(doubt) => doubt,
            _ => Doubt::DidNotRun("it still shows now and then".into()),
        })
    }
}

/// A suspect has room for few frames, and all those of an access may lie in the C++ library's templates.
pub fn may_be_one_race(a: &Bug, b: &Bug) -> bool {
    let is_within = |part: &Bug, whole: &Bug| {
        let has = |top: &Frame| [&whole.frames, &whole.other_access].iter().any(|it| it.first() == Some(top));
        part.other_access.is_empty() && part.frames.first().is_none_or(has)
    };
    a.kind == b.kind && (a.key() == b.key() || is_within(a, b) || is_within(b, a))
}
