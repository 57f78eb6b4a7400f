//! Work that waits for its share of the time, so that a shallow bug cannot eat the campaign.

use std::collections::VecDeque;
use std::time::Duration;

/// Why an item waits. Earlier lanes are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    /// The first suspect at a site. It never waits for time.
    First,
    /// Leaky programs have hundreds of sites, and LSan is the slowest witness. TySan's sites wait here too.
    Leak,
    /// The first slow run at a site.
    FirstSlow,
    /// The first suspect at a site on the line of a finding, which may be another way to that.
    Way,
    /// Another input for a site that did not confirm.
    Retry,
    /// A slow run at a site that has had one.
    Slow,
    /// A slow run of an unusually long input, which is mostly slow for its length alone.
    LongSlow,
    /// A slow run at a site whose loop is a finding already. Another bug could lie behind it.
    KnownLoop,
    /// A new corpus entry that may have a leak.
    Entry,
}

impl Lane {
    const ALL: [Self; 9] = [
        Self::First,
        Self::Leak,
        Self::FirstSlow,
        Self::Way,
        Self::Retry,
        Self::Slow,
        Self::LongSlow,
        Self::KnownLoop,
        Self::Entry,
    ];

    /// How much time the lane may have used so far. The shares are choices, not measurements.
    fn allowance(self, elapsed: Duration, timeout: Duration, has_time_beside: bool) -> Duration {
        match self {
            Self::Slow | Self::LongSlow | Self::KnownLoop if !has_time_beside => Duration::ZERO,
            Self::First => Duration::MAX,
            Self::Leak => elapsed / 5 + Duration::from_millis(300),
            Self::FirstSlow => elapsed / 10 + timeout,
            Self::Way | Self::Retry => elapsed / 20 + Duration::from_millis(300),
            Self::Slow | Self::Entry => elapsed / 20,
            Self::LongSlow => (elapsed / 10).saturating_sub(timeout),
            Self::KnownLoop => (elapsed / 50).saturating_sub(timeout),
        }
    }

    /// When a lane is full its oldest item goes, and its site will come again.
    fn capacity(self) -> usize {
        match self {
            Self::First => usize::MAX,
            Self::Leak | Self::Way => 1024,
            Self::FirstSlow | Self::Retry | Self::Entry => 64,
            Self::Slow | Self::LongSlow | Self::KnownLoop => 4,
        }
    }
}

pub(super) struct Backlog<T> {
    timeout: Duration,
    waiting: [VecDeque<T>; Lane::ALL.len()],
    spent: [Duration; Lane::ALL.len()],
}

impl<T> Backlog<T> {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, waiting: Default::default(), spent: Default::default() }
    }

    pub fn push(&mut self, lane: Lane, item: T) {
        let waiting = &mut self.waiting[lane as usize];
        if waiting.len() == lane.capacity() {
            waiting.pop_front();
        }
        waiting.push_back(item);
    }

    /// The next item of a lane that has time left.
    pub fn pop_due(&mut self, elapsed: Duration, has_time_beside: bool) -> Option<(Lane, T)> {
        let is_due =
            |lane: &Lane| self.spent[*lane as usize] < lane.allowance(elapsed, self.timeout, has_time_beside);
        let due =
            Lane::ALL.into_iter().filter(is_due).find(|lane| !self.waiting[*lane as usize].is_empty())?;
        self.pop_from(&[due])
    }

    /// The next item of these lanes, whatever they have spent.
    pub fn pop_from(&mut self, lanes: &[Lane]) -> Option<(Lane, T)> {
        lanes.iter().find_map(|&lane| Some((lane, self.waiting[lane as usize].pop_front()?)))
    }

    pub fn charge(&mut self, lane: Lane, time: Duration) {
        self.spent[lane as usize] += time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The seconds of an hour that a lane gets when each of its items takes a whole time-out.
    fn seconds_taken(lane: Lane) -> u32 {
        let mut backlog = Backlog::new(SECOND);
        let mut taken = 0;
        for second in 0..3600 {
            backlog.push(lane, ());
            if backlog.pop_due(SECOND * second, true).is_some() {
                backlog.charge(lane, SECOND);
                taken += 1;
            }
        }
        taken
    }

    #[test]
    fn a_known_hang_gets_little_time_and_a_new_site_never_waits() {
        assert!((60..=72).contains(&seconds_taken(Lane::KnownLoop)));
        assert_eq!(seconds_taken(Lane::First), 3600);
    }

    #[test]
    fn a_long_slow_input_waits_until_a_time_out_is_a_tenth_of_the_campaign() {
        let mut backlog = Backlog::new(SECOND);
        backlog.push(Lane::LongSlow, "long");
        assert_eq!(backlog.pop_due(SECOND * 10, true), None);
        assert_eq!(backlog.pop_due(SECOND * 11, true), Some((Lane::LongSlow, "long")));
    }

    #[test]
    fn only_a_new_site_goes_beyond_the_share_of_all_that_is_beside_the_search() {
        let mut backlog = Backlog::new(SECOND);
        backlog.push(Lane::Slow, "again");
        backlog.push(Lane::FirstSlow, "new");
        assert_eq!(backlog.pop_due(SECOND, false), Some((Lane::FirstSlow, "new")));
        assert_eq!(backlog.pop_due(SECOND, false), None);
        assert_eq!(backlog.pop_due(SECOND, true), Some((Lane::Slow, "again")));
    }

    #[test]
    fn the_first_slow_run_is_due_at_once() {
        let mut backlog = Backlog::new(SECOND);
        backlog.push(Lane::KnownLoop, "known");
        backlog.push(Lane::FirstSlow, "new");
        assert_eq!(backlog.pop_due(Duration::ZERO, true), Some((Lane::FirstSlow, "new")));
        assert_eq!(backlog.pop_due(Duration::ZERO, true), None);
    }
}
