//! Finds out whether a program with `main` ends before it reads its input, and what it says then.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use asiago_exec::{Config, Metadata, Scratch, names_input_file, with_input_file};
use asiago_triage::ReadWatch;
use asiago_triage::process::{self, End, Limits, Stdout};

/// A program that gives up does so soon.
const PATIENCE: Duration = Duration::from_secs(1);
const QUOTED_CHARS: usize = 300;

/// The advice for such a program. Whatever goes wrong here, the campaign itself will meet and tell.
pub(super) fn explain(config: &Config, input: &[u8]) -> Option<String> {
    let (status, output) = run(config, &config.args, input).ok()??;
    let with_file = [&config.args[..], &["@@".into()]].concat();
    let wants_file =
        !names_input_file(&config.args) && run(config, &with_file, input).is_ok_and(|end| end.is_none());
    let remedy = match wants_file {
        true => "It does read a file that is named, so end its arguments with `@@`, as in `-- @@`.",
        false => "Check its arguments, and the files that it needs.",
    };
    Some(format!(
        "The program ends before it reads its input ({status}), and prints {}. {remedy}",
        quote(&output)
    ))
}

/// How the program ended and what it printed, if it ended without touching its input.
fn run(config: &Config, args: &[OsString], input: &[u8]) -> Result<Option<(ExitStatus, String)>> {
    let scratch = Scratch::new(&config.sandbox, args)?;
    let file = scratch.input_file();
    fs::write(&file, if input.is_empty() { b"\n" } else { input })?;
    let executable =
        std::path::absolute((config.executables)(config.metadata.unwrap_or(Metadata::MinShadow))?)?;
    let mut command = Command::new(&executable);
    scratch.confine(&mut command)?;
    command
        .arg0(config.origin.path.as_ref().unwrap_or(&executable))
        .args(with_input_file(args, &file))
        .envs(config.env.iter().cloned())
        .stdin(if names_input_file(args) { Stdio::null() } else { File::open(&file)?.into() });
    let mut reads = ReadWatch::default();
    let watch = reads.watch(&file)?;
    let finished =
        process::run(&mut command, Limits { time: PATIENCE, memory: config.memory_limit }, Stdout::Kept)?;
    Ok((finished.end == End::ByItself && !reads.was_read(watch, &file))
        .then_some((finished.status, finished.stderr)))
}

/// On one line. A complaint comes before a long text on usage, or after a long log, so the middle is left out.
pub(crate) fn quote(output: &str) -> String {
    let text = output.replace(char::is_control, " ");
    let chars: Vec<char> = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    let (part, half) = (|chars: &[char]| String::from_iter(chars), QUOTED_CHARS / 2);
    match chars.len() {
        0 => "nothing".into(),
        1..=QUOTED_CHARS => format!("\"{}\"", part(&chars)),
        len => format!("\"{} … {}\"", part(&chars[..half]), part(&chars[len - half..])),
    }
}
