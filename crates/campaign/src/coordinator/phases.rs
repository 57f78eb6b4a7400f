//! The coordinator's state machine: what the workers' messages mean, and when they may go on.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Error, Result};
use asiago_store::Finding;

use crate::settings::Ending;
use crate::shared::{Control, Message, TICK};

/// What is done once for the whole campaign.
pub(super) trait Tasks {
    /// All workers are ready, the slowest after this long. None runs an input before this returns.
    fn start(&mut self, start_up: Duration) -> Result<()>;
    /// The seeds have run. No worker searches before this returns.
    fn loaded(&mut self) -> Result<()>;
    fn finding(&mut self, finding: &Finding) -> Result<()>;
    fn note(&mut self, text: String);
    /// Called often once started. Only while `is_searching` may it do what takes long.
    fn tick(&mut self, is_searching: bool) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// So many workers are not ready yet.
    Starting(usize),
    Loading,
    Searching,
}

/// Returns when all workers have left. The first error ends the search and is the result, and what the workers
/// find until they have left is still told of.
pub(super) fn coordinate(
    workers: usize,
    control: &Control,
    messages: &Receiver<Message>,
    tasks: &mut dyn Tasks,
) -> Result<()> {
    let (mut phase, mut working, mut start_up) = (Phase::Starting(workers), workers, Duration::ZERO);
    let mut failure: Option<Error> = None;
    while working > 0 {
        let done = match (messages.recv_timeout(TICK), phase) {
            (Ok(Message::Ready(took)), Phase::Starting(waiting)) if failure.is_none() => {
                start_up = start_up.max(took);
                phase = if waiting > 1 { Phase::Starting(waiting - 1) } else { Phase::Loading };
                (phase == Phase::Loading).then(|| tasks.start(start_up).map(|()| _ = control.started.set(())))
            }
            (Ok(Message::Loaded), Phase::Loading) => {
                phase = Phase::Searching;
                Some(tasks.loaded().map(|()| _ = control.loaded.set(())))
            }
            (Ok(Message::Ready(_) | Message::Loaded), _) | (Err(RecvTimeoutError::Timeout), _) => None,
            (Ok(Message::Finding(finding)), _) => Some(tasks.finding(&finding)),
            (Ok(Message::Note(text)), _) => {
                tasks.note(text);
                Some(Ok(()))
            }
            (Ok(Message::Left(result)), _) => {
                working -= 1;
                Some(result)
            }
            (Err(RecvTimeoutError::Disconnected), _) => break,
        };
        let is_due = failure.is_none() && working > 0 && !matches!(phase, Phase::Starting(_));
        let done = done.unwrap_or(Ok(())).and_then(|()| match is_due {
            true => tasks.tick(phase == Phase::Searching && control.ending().is_none()),
            false => Ok(()),
        });
        if let Err(error) = done {
            control.end(Ending::Interrupt);
            match failure {
                // It may say where the input of a finding is now, which must not be lost behind an earlier one.
                Some(_) if crate::disk::is_full(&error) => tasks.note(format!("{error:#}")),
                Some(_) => {}
                None => failure = Some(error),
            }
        }
    }
    failure.map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use anyhow::{anyhow, ensure};

    use super::*;

    /// Notes each call, with how far the workers may go by then.
    struct Fake<'a> {
        control: &'a Control,
        calls: Vec<String>,
        failing: &'static str,
    }

    impl Fake<'_> {
        fn call(&mut self, name: String) -> Result<()> {
            let gates = [&self.control.started, &self.control.loaded].map(|gate| gate.get().is_some());
            self.calls.push(format!("{name} {}", gates.iter().filter(|&&is_open| is_open).count()));
            ensure!(name != self.failing, "{name} failed");
            Ok(())
        }
    }

    impl Tasks for Fake<'_> {
        fn start(&mut self, start_up: Duration) -> Result<()> {
            self.call(format!("start:{}", start_up.as_secs()))
        }

        fn loaded(&mut self) -> Result<()> {
            self.call("loaded".into())
        }

        fn finding(&mut self, _: &Finding) -> Result<()> {
            self.call("finding".into())
        }

        fn note(&mut self, text: String) {
            self.call(text).unwrap();
        }

        fn tick(&mut self, is_searching: bool) -> Result<()> {
            if is_searching { self.call("upkeep".into()) } else { Ok(()) }
        }
    }

    /// The calls, the error and the ending of a campaign of two workers that send these messages.
    fn check(messages: Vec<Message>, failing: &'static str) -> (String, Option<String>, Option<Ending>) {
        let (control, (sender, receiver)) = (Control::default(), mpsc::channel());
        messages.into_iter().for_each(|message| sender.send(message).unwrap());
        let mut fake = Fake { control: &control, calls: Vec::new(), failing };
        let error = coordinate(2, &control, &receiver, &mut fake).err().map(|error| error.to_string());
        (fake.calls.join(", "), error, control.ending())
    }

    fn ready(seconds: u64) -> Message {
        Message::Ready(Duration::from_secs(seconds))
    }

    #[test]
    fn workers_wait_for_each_other_and_for_the_seeds() {
        let left = || Message::Left(Ok(()));
        let messages =
            vec![ready(3), Message::Note("early".into()), ready(1), Message::Loaded, left(), left()];
        let calls = "early 0, start:3 0, loaded 1, upkeep 2, upkeep 2";
        assert_eq!(check(messages, ""), (calls.into(), None, None));
    }

    #[test]
    fn a_worker_that_cannot_start_lets_the_others_go() {
        let messages = vec![Message::Left(Err(anyhow!("no start"))), ready(1), Message::Left(Ok(()))];
        assert_eq!(check(messages, ""), (String::new(), Some("no start".into()), Some(Ending::Interrupt)));
    }

    #[test]
    fn after_an_error_findings_are_still_told_and_the_first_error_stands() {
        let finding = Message::Finding(Box::default());
        let (later, left) = (Message::Left(Err(anyhow!("later"))), Message::Left(Ok(())));
        let (calls, error, ending) =
            check(vec![ready(1), ready(1), Message::Loaded, later, finding, left], "upkeep");
        assert_eq!(calls, "start:1 0, loaded 1, upkeep 2, finding 2");
        assert_eq!((error, ending), (Some("upkeep failed".into()), Some(Ending::Interrupt)));
    }
}
