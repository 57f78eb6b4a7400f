//! Tells the comments of C and C++ from their code.

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Code,
    Block,
    Line,
    Quoted(char),
}

/// Each line without its comments, and whether the last ends within one.
pub fn strip<'a>(lines: impl IntoIterator<Item = &'a str>, starts_in_comment: bool) -> (Vec<String>, bool) {
    let mut state = if starts_in_comment { State::Block } else { State::Code };
    let mut strip_line = |line: &str| {
        let (mut code, mut rest) = (String::new(), line.chars().peekable());
        while let Some(next) = rest.next() {
            match (state, next) {
                (State::Code, '/') if rest.next_if_eq(&'*').is_some() => state = State::Block,
                (State::Code, '/') if rest.peek() == Some(&'/') => state = State::Line,
                (State::Block, '*') if rest.next_if_eq(&'/').is_some() => {
                    state = State::Code;
                    code.push(' ');
                }
                (State::Block | State::Line, _) => {}
                (State::Quoted(_), '\\') => code.extend([next].into_iter().chain(rest.next())),
                (State::Quoted(quote), _) => {
                    state = if next == quote { State::Code } else { state };
                    code.push(next);
                }
                (State::Code, _) => {
                    state = if matches!(next, '"' | '\'') { State::Quoted(next) } else { state };
                    code.push(next);
                }
            }
        }
        if state != State::Block && !line.ends_with('\\') {
            state = State::Code;
        }
        code
    };
    let code = lines.into_iter().map(&mut strip_line).collect();
    (code, state != State::Code)
}

/// Whether two versions of a piece of a file are sure to differ in nothing but comments and layout.
pub fn have_same_code(old: &[&str], new: &[&str]) -> bool {
    // What looks like a comment in a raw string is none.
    let is_raw = |line: &&str| line.contains("R\"") || line.trim_start().starts_with(")\"");
    let is_inside = starts_in_comment(old) && starts_in_comment(new);
    let code = |lines: &[&str]| {
        let (mut code, ends_in_comment) = strip(lines.iter().copied(), is_inside);
        // An empty line ends a macro, and white space may continue a string.
        let mut is_continued = false;
        code.retain_mut(|line| {
            if !is_continued {
                *line = line.trim().into();
            }
            std::mem::replace(&mut is_continued, line.ends_with('\\')) || !line.is_empty()
        });
        (code, ends_in_comment)
    };
    !old.iter().chain(new).any(is_raw) && code(old) == code(new)
}

/// The only sure sign is the end of a comment that has no start. A star at the start of a line is none.
fn starts_in_comment(lines: &[&str]) -> bool {
    let first = lines.iter().find(|line| line.contains("/*") || line.contains("*/"));
    let text = first.and_then(|line| line.trim_end().strip_suffix("*/"));
    text.is_some_and(|text| {
        !text.contains("/*") && !text.contains("*/") && !text.contains("//") && !text.ends_with('/')
    })
}
