//! Splits what the sanitizers print into errors. Frames are not symbolized yet.

use asiago_store::{Kind, Sanitizer};

/// A code address as a sanitizer prints it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// `None` for the executable that ran.
    pub module: Option<String>,
    pub offset: u64,
}

impl Address {
    /// The call that a return address in the executable belongs to.
    pub fn before_return(address: u64) -> Self {
        Self { module: None, offset: address.saturating_sub(1) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Error {
    pub sanitizer: Sanitizer,
    pub kind: Kind,
    pub message: String,
    /// The first stack: where it happened, or for a leak where the block was allocated.
    pub stack: Vec<Address>,
    /// File and line as UBSan gives them, which is exact where optimized line tables are not.
    pub source: Option<(String, u32)>,
    pub text: String,
}

/// The errors in a log, in order. Each leaking stack is one.
pub(crate) fn parse(log: &str) -> Vec<Error> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    let mut open = false;
    for line in log.lines() {
        if headline(line).is_some() {
            sections.push(Vec::new());
            open = true;
        }
        if let (true, Some(section)) = (open, sections.last_mut()) {
            section.push(line);
            // TySan has no summary, and one stack.
            let ends_stack = line.is_empty() && section[0].contains("TypeSanitizer: ");
            open = !line.starts_with("SUMMARY: ") && !ends_stack;
        }
    }
    sections.iter().flat_map(|lines| errors(lines)).collect()
}

enum Headline<'a> {
    Stock { tool: &'a str, rest: &'a str },
    Undefined { place: &'a str, message: &'a str },
    Ours { sanitizer: Sanitizer, kind: &'a str },
    Race,
}

fn headline(line: &str) -> Option<Headline<'_>> {
    // The program's own output may lack a final newline.
    if let Some((_, rest)) = line.split_once("==asiago== ERROR: ") {
        let (sanitizer, rest) = rest.split_once(": ")?;
        return Some(Headline::Ours {
            sanitizer: Sanitizer::parse(sanitizer)?,
            kind: rest.split_whitespace().next()?,
        });
    }
    if let Some((_, rest)) = line.split_once("==ERROR: ").or(line.split_once("==WARNING: Memory")) {
        let (tool, rest) = rest.split_once("Sanitizer: ")?;
        return Some(Headline::Stock { tool: if tool.is_empty() { "Memory" } else { tool }, rest });
    }
    if let Some((_, rest)) = line.split_once("WARNING: ThreadSanitizer: ") {
        // A use after another thread's `free` is a race in which that came first.
        return ["data race", "heap-use-after-free"]
            .iter()
            .any(|kind| rest.starts_with(kind))
            .then_some(Headline::Race);
    }
    let (place, message) = line.split_once(": runtime error: ")?;
    Some(Headline::Undefined { place, message })
}

fn errors(lines: &[&str]) -> Vec<Error> {
    let summary = lines.last().and_then(|line| line.strip_prefix("SUMMARY: ")?.split_whitespace().nth(1));
    let mut error = Error { stack: first_stack(lines), text: lines.join("\n"), ..Error::default() };
    match headline(lines[0]) {
        None => return Vec::new(),
        Some(Headline::Stock { rest, .. }) if rest.starts_with("detected memory leaks") => {
            return leaks(lines);
        }
        Some(Headline::Stock { tool, rest }) => {
            let word = summary.or(rest.split_whitespace().next()).unwrap_or("unknown-crash");
            error.kind = match word.trim_end_matches(':') {
                "ABRT" => Kind::Abort,
                "allocation-size-too-big" | "rss-limit-exceeded" => Kind::OutOfMemory,
                word => word.into(),
            };
            error.sanitizer = match tool {
                "Memory" if error.kind.word().contains("uninitialized") => Sanitizer::Memory,
                "Type" if error.kind.word().contains("aliasing") => Sanitizer::Type,
                _ => Sanitizer::Address,
            };
            error.message = detail(rest, lines).unwrap_or_default();
        }
        Some(Headline::Undefined { place, message }) => {
            error.sanitizer = Sanitizer::Undefined;
            error.kind = summary.unwrap_or("undefined-behavior").into();
            error.message = message.into();
            error.source = source(place);
        }
        Some(Headline::Race) => {
            let mut threads = lines.iter().filter_map(|line| {
                line.split_once(" at 0x")?.1.split_once(" by ")?.1.split([':', '(']).next().map(str::trim_end)
            });
            let is_one_thread = threads.next().is_some_and(|first| Some(first) == threads.next());
            error.kind = if is_one_thread { "heap-use-after-free".into() } else { Kind::DataRace };
            error.sanitizer = Sanitizer::Thread;
        }
        Some(Headline::Ours { sanitizer, kind }) => {
            (error.sanitizer, error.kind) = (sanitizer, kind.into());
            // Nothing ends this form of report, so what follows its frames is the program's output.
            let frames = lines[1..].iter().map_while(|line| frame(line));
            error.stack = frames.map(|address| Address::before_return(address.offset)).collect();
            error.text = String::new();
        }
    }
    vec![error]
}

/// A block that only a leaked block points to is not a bug of its own, unless all are such: a cycle.
fn leaks(lines: &[&str]) -> Vec<Error> {
    let blocks = |prefix: &'static str| {
        let blocks = lines.split(|line| line.trim().is_empty());
        blocks.filter(move |block| block.first().is_some_and(|line| line.starts_with(prefix)))
    };
    let mut chosen: Vec<_> = blocks("Direct leak").collect();
    if chosen.is_empty() {
        chosen.extend(blocks("Indirect leak").take(1));
    }
    let leak = |block: &[&str]| Error {
        sanitizer: Sanitizer::Leak,
        kind: Kind::Leak,
        message: block[0].trim_end_matches(" allocated from:").into(),
        stack: first_stack(block),
        source: None,
        text: format!("{}\n\n{}", lines[0], block.join("\n")),
    };
    chosen.into_iter().map(leak).collect()
}

/// The most telling few words, without addresses, which change from run to run.
fn detail(headline: &str, lines: &[&str]) -> Option<String> {
    let between = |start: &str, end: &str| {
        lines.iter().find_map(|line| Some(line.split_once(start)?.1.split_once(end)?.0.to_owned()))
    };
    let is_access = |line: &&&str| line.starts_with("READ of size") || line.starts_with("WRITE of size");
    if let Some(line) = lines.iter().find(is_access) {
        let access = line.split(" at ").next()?;
        if let Some((_, types)) = line.split_once(" with type ") {
            return Some(format!("{access} with type {types}"));
        }
        let place = between(" is located ", " [0x").filter(|place| place.ends_with("region"));
        return Some(place.map_or(access.into(), |place| format!("{access}, {place}")));
    }
    if let Some(access) = between("The signal is caused by a ", " memory access") {
        let null = lines.iter().any(|line| line.contains("points to the zero page"));
        return Some(format!("{access} through a {} pointer", if null { "null" } else { "wild" }));
    }
    if let Some((_, global)) = lines.last().and_then(|summary| summary.split_once(" odr-violation: ")) {
        return Some(global.into());
    }
    if let Some(size) = between("requested allocation size 0x", " ") {
        return Some(format!("an allocation of {} bytes", u64::from_str_radix(&size, 16).ok()?));
    }
    Some(headline.strip_prefix("alloc-dealloc-mismatch (")?.split_once(") on ")?.0.into())
}

fn source(place: &str) -> Option<(String, u32)> {
    let (rest, last) = place.rsplit_once(':')?;
    let with_column = rest.rsplit_once(':').and_then(|(file, line)| Some((file.into(), line.parse().ok()?)));
    with_column.or_else(|| Some((rest.into(), last.parse().ok()?)))
}

fn first_stack(lines: &[&str]) -> Vec<Address> {
    lines.iter().skip_while(|line| frame(line).is_none()).map_while(|line| frame(line)).collect()
}

/// Reads `#3 0x4d14e6 (/bin/program+0x4d14e6)`, where the module is optional.
pub(crate) fn frame(line: &str) -> Option<Address> {
    let (number, rest) = line.trim_start().strip_prefix('#')?.split_once(" 0x")?;
    number.parse::<u32>().ok()?;
    let (pc, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let pc = u64::from_str_radix(pc, 16).ok()?;
    let in_module = rest.trim_start().strip_prefix('(').and_then(|rest| {
        let (module, rest) = rest.rsplit_once("+0x")?;
        let offset = u64::from_str_radix(rest.split_once(')')?.0, 16).ok()?;
        Some(Address { module: Some(module.into()), offset })
    });
    Some(in_module.unwrap_or(Address { module: None, offset: pc }))
}

#[cfg(test)]
mod tests;
