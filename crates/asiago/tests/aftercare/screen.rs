//! The live screen, in a terminal of tmux's.

use std::thread;
use std::time::{Duration, Instant};

use super::*;

/// A tmux server of the test's own, which ends with the value.
struct Terminal<'a>(&'a Workspace);

impl<'a> Terminal<'a> {
    fn open(space: &'a Workspace, command: &str) -> Self {
        space.write("session.sh", format!("trap : INT\n{command}\necho \"exit code $?\"\nread -r\n"));
        let terminal = Self(space);
        terminal.tmux("-f /dev/null new-session -d -x 80 -y 24 bash session.sh");
        terminal
    }

    fn tmux(&self, args: &str) -> String {
        run(shell(self.0, &format!("tmux -u -S socket {args}")).env_remove("NO_COLOR")).exits(0).stdout
    }

    /// All that the terminal has shown and kept, with its colours.
    fn once_it_shows(&self, wanted: &str) -> String {
        let started = Instant::now();
        loop {
            let screen = self.tmux("capture-pane -p -e -S -");
            if screen.contains(wanted) {
                return screen;
            }
            assert!(started.elapsed() < Duration::from_secs(300), "no {wanted:?} in\n{screen}");
            thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("tmux").args(["-S", "socket", "kill-server"]).output();
    }
}

#[test]
fn the_screen_is_redrawn_in_place_and_ctrl_c_ends_with_a_summary() {
    for (setting, has_colour) in [("", true), ("NO_COLOR=1", false)] {
        let space = Workspace::new();
        space.build("campaign/two_bugs.c", "program", "-fsanitize=fuzzer -O1");
        let terminal =
            Terminal::open(&space, &format!("{setting} asiago fuzz program -o out --seed 1 --timeout 20s"));
        let running = terminal.once_it_shows("heap-buffer-overflow at two_bugs.c");
        assert_eq!(running.contains('\x1b'), has_colour, "{running}");

        terminal.once_it_shows(" open");
        terminal.tmux("send-keys C-c");
        let screen = terminal.once_it_shows("exit code 1");
        for part in [
            "runs/s",
            "searching ",
            "last new",
            "% reached",
            "stopped on request",
            "next: asiago findings out",
        ] {
            assert_eq!(screen.matches(part).count(), 1, "{part} in\n{screen}");
        }
        assert!(!screen.contains("Ctrl-C stops"), "{screen}");
    }
}

#[test]
fn a_pipe_gets_plain_lines() {
    let run = run_seeds(&with_seeds(&[b"!L\x12"]), "").exits(1);
    assert!(!run.transcript().contains(['\x1b', '\r']), "{}", run.transcript());
}
