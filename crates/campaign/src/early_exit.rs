//! Finds out whether a program with `main` ends before it reads its input, and what it says then.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Config, Metadata, Scratch, tether};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// A program that gives up does so soon, and says little.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_OUTPUT: u64 = 1 << 20;
const QUOTED_CHARS: usize = 300;

/// The advice for such a program. Whatever goes wrong here, the campaign itself will meet and tell.
pub(crate) fn explain(config: &Config, input: &[u8]) -> Option<String> {
    let (status, output) = run(config, &config.args, input).ok()??;
    let with_file = [&config.args[..], &["@@".into()]].concat();
    let wants_file =
        !names_file(&config.args) && run(config, &with_file, input).is_ok_and(|end| end.is_none());
    let remedy = match wants_file {
        true => "It does read a file that is named, so end its arguments with `@@`, as in `-- @@`.",
        false => "Check its arguments, and the files that it needs.",
    };
    Some(format!(
        "The program ends before it reads its input ({status}), and prints {}. {remedy}",
        quote(&output)
    ))
}

fn names_file(args: &[OsString]) -> bool {
    args.iter().any(|arg| arg.as_bytes().windows(2).any(|pair| pair == b"@@"))
}

fn with_file(arg: &OsString, file: &Path) -> OsString {
    let (mut rest, mut result) = (arg.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"@@") {
        result.extend([&rest[..at], file.as_os_str().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&result, rest].concat())
}

/// How the program ended and what it printed, if it ended without touching its input.
fn run(config: &Config, args: &[OsString], input: &[u8]) -> Result<Option<(ExitStatus, Vec<u8>)>> {
    let scratch = Scratch::new(&config.sandbox, args)?;
    let (file, log) = (scratch.input_file(), scratch.path().join("output"));
    fs::write(&file, if input.is_empty() { b"\n" } else { input })?;
    let executable =
        std::path::absolute((config.executables)(config.metadata.unwrap_or(Metadata::MinShadow))?)?;
    let (mut command, output) = (Command::new(&executable), File::create(&log)?);
    scratch.confine(&mut command)?;
    tether(&mut command)
        .arg0(config.origin.path.as_ref().unwrap_or(&executable))
        .args(args.iter().map(|arg| with_file(arg, &file)))
        .envs(config.env.iter().cloned())
        .stdin(if names_file(args) { Stdio::null() } else { File::open(&file)?.into() })
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .process_group(0);
    let watch = inotify::init(CreateFlags::CLOEXEC)?;
    inotify::add_watch(&watch, &file, WatchFlags::OPEN | WatchFlags::ACCESS)?;
    let is_untouched = || rustix::io::ioctl_fionread(&watch) == Ok(0);

    let (mut child, started) = (command.spawn()?, Instant::now());
    let pid = Pid::from_child(&child);
    // It is reaped only after its group is ended, so that the id is still its own.
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let has_ended = || !matches!(waitid(WaitId::Pid(pid), peek), Ok(None));
    let is_brief = || output.metadata().is_ok_and(|output| output.len() < MOST_OUTPUT);
    while !has_ended() && is_untouched() && is_brief() && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    let is_early = has_ended() && is_untouched();
    let _ = (kill_process_group(pid, Signal::KILL), child.kill());
    let status = child.wait()?;
    Ok(if is_early { Some((status, fs::read(log)?)) } else { None })
}

/// On one line. A complaint comes before a long text on usage, or after a long log, so the middle is left out.
fn quote(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output).replace(char::is_control, " ");
    let chars: Vec<char> = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    let (part, half) = (|chars: &[char]| String::from_iter(chars), QUOTED_CHARS / 2);
    match chars.len() {
        0 => "nothing".into(),
        1..=QUOTED_CHARS => format!("\"{}\"", part(&chars)),
        len => format!("\"{} … {}\"", part(&chars[..half]), part(&chars[len - half..])),
    }
}
