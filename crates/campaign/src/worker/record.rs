//! An evenly spread sample of the inputs that a campaign runs, however many those turn out to be.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::settings::Recording;

pub(crate) struct Recorder {
    recording: Recording,
    /// Every `stride`th input so far: fewer than twice `count`.
    kept: Vec<Vec<u8>>,
    stride: u64,
    seen: u64,
}

impl Recorder {
    pub fn create(recording: &Recording) -> Result<Self> {
        let name = recording.folder.display();
        let mut entries = fs::create_dir_all(&recording.folder)
            .and_then(|()| fs::read_dir(&recording.folder))
            .with_context(|| format!("cannot record to {name}"))?;
        ensure!(entries.next().is_none(), "{name} is not empty; give --record a new folder");
        Ok(Self::new(recording.clone()))
    }

    fn new(recording: Recording) -> Self {
        Self { recording, kept: Vec::new(), stride: 1, seen: 0 }
    }

    pub fn see(&mut self, input: &[u8]) {
        if self.seen.is_multiple_of(self.stride) {
            self.kept.push(input.to_vec());
            if self.kept.len() / 2 >= self.recording.count {
                self.kept = std::mem::take(&mut self.kept).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
        }
        self.seen += 1;
    }

    fn sample(&self) -> impl Iterator<Item = &[u8]> {
        let count = self.recording.count.min(self.kept.len());
        (0..count).map(move |index| self.kept[index * self.kept.len() / count].as_slice())
    }

    /// The files' names sort in the order of running.
    pub fn save(&self) -> Result<()> {
        let digits = self.recording.count.to_string().len();
        for (index, input) in self.sample().enumerate() {
            let path = self.recording.folder.join(format!("{index:0digits$}"));
            fs::write(&path, input).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_is_evenly_spread() {
        for total in [0_u32, 7, 100, 199, 200, 201, 12_345] {
            let mut recorder = Recorder::new(Recording { folder: Default::default(), count: 100 });
            (0..total).for_each(|number| recorder.see(&number.to_le_bytes()));
            let sample: Vec<_> =
                recorder.sample().map(|input| u32::from_le_bytes(input.try_into().unwrap())).collect();
            assert_eq!(sample.len() as u32, total.min(100));
            for (index, &number) in (0..).zip(&sample) {
                let ideal = index * total / sample.len() as u32;
                assert!(number.abs_diff(ideal) <= total / 50, "{number} at {index} of {total}");
            }
        }
    }
}
