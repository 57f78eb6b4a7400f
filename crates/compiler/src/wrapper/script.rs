//! Takes the commands that name files out of a linker script, so that those are recorded as any others.

#[derive(Debug, Default, PartialEq)]
pub struct Script {
    /// Of `SEARCH_DIR`.
    pub folders: Vec<String>,
    /// Paths, and libraries as `-lname`.
    pub inputs: Vec<String>,
    /// The other commands.
    pub rest: String,
}

pub fn parse(text: &str) -> Script {
    let text = without_comments(text);
    let (mut script, mut rest) = (Script::default(), text.as_str());
    while let Some(start) = rest.find(is_in_word) {
        let end =
            rest[start..].find(|letter| !is_in_word(letter)).map_or(rest.len(), |length| start + length);
        let list = match &rest[start..end] {
            "INPUT" | "GROUP" | "STARTUP" => Some(&mut script.inputs),
            "SEARCH_DIR" => Some(&mut script.folders),
            _ => None,
        };
        if let Some((list, (operands, after))) = list.zip(in_parentheses(&rest[end..])) {
            list.extend(names(operands).map(str::to_owned));
            script.rest += &rest[..start];
            rest = after.strip_prefix(';').unwrap_or(after);
        } else {
            script.rest += &rest[..end];
            rest = &rest[end..];
        }
    }
    script.rest += rest;
    script
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_.$".contains(letter)
}

/// A `/*` within a word, as in `*/*.o`, belongs to a pattern.
fn without_comments(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("/*") {
        plain += before;
        let is_pattern = plain.ends_with(|letter| is_in_word(letter) || letter == '*');
        plain += if is_pattern { "/*" } else { " " };
        rest = if is_pattern { after } else { after.split_once("*/").map_or("", |(_, after)| after) };
    }
    plain + rest
}

/// What the parentheses at the start of the text hold, and what follows them.
fn in_parentheses(text: &str) -> Option<(&str, &str)> {
    let (text, mut depth) = (text.trim_start().strip_prefix('(')?, 1);
    let end = text.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

fn names(operands: &str) -> impl Iterator<Item = &str> {
    let names = operands.split('"').enumerate().flat_map(|(index, part)| {
        let is_quoted = index % 2 == 1;
        part.split(move |letter: char| !is_quoted && (letter.is_whitespace() || "(),".contains(letter)))
    });
    names.filter(|name| !["", "AS_NEEDED"].contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_taken_out() {
        let script =
            parse("/* INPUT(no) */SEARCH_DIR(\"a b\");GROUP ( x.a, AS_NEEDED(-lm) ) MY_INPUT = (1);");
        assert_eq!(script.folders, ["a b"]);
        assert_eq!(script.inputs, ["x.a", "-lm"]);
        assert_eq!(script.rest.trim(), "MY_INPUT = (1);");
    }
}
