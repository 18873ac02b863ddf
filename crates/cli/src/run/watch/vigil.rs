//! What a series of verdicts calls for.

use std::time::Duration;

use mpiscope_report::RankSet;
use mpiscope_report::diagnosis::Verdict;

/// What one look showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// The job can go on, or is not there.
    Fine,
    /// These ranks of the job with this name are deadlocked.
    Deadlock(Option<String>, RankSet),
    /// `stalled` or `unknown`.
    Doubt(Verdict),
    /// Nothing could be seen.
    Failure,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Wait,
    Report,
    End,
}

/// Times are measured from the start of the watch.
pub struct Vigil {
    limit: Duration,
    current: Sighting,
    since: Duration,
    reported: Vec<Sighting>,
}

impl Vigil {
    pub fn new(limit: Duration) -> Self {
        Self {
            limit,
            current: Sighting::Fine,
            since: Duration::ZERO,
            reported: Vec::new(),
        }
    }

    /// Takes in a look that began and ended at these times.
    pub fn note(&mut self, sighting: Sighting, began: Duration, ended: Duration) -> Action {
        let continues = match (&self.current, &sighting) {
            (Sighting::Deadlock(job, ranks), Sighting::Deadlock(job_now, ranks_now)) => {
                job == job_now && ranks.iter().any(|rank| ranks_now.contains(rank))
            }
            (before, now) => before == now,
        };
        if !continues {
            (self.current, self.since) = (sighting, ended);
            return Action::Wait;
        }
        match sighting {
            _ if began < self.since + self.limit => Action::Wait,
            Sighting::Deadlock(..) => Action::End,
            Sighting::Doubt(_) | Sighting::Failure if !self.reported.contains(&sighting) => {
                self.reported.push(sighting);
                Action::Report
            }
            _ => Action::Wait,
        }
    }

    /// When a look would next call for an action, if nothing changes.
    pub fn due(&self) -> Option<Duration> {
        let is_news = self.current != Sighting::Fine && !self.reported.contains(&self.current);
        is_news.then_some(self.since + self.limit)
    }

    /// Whether only time stands between the job and its end.
    pub fn has_proof(&self) -> bool {
        matches!(self.current, Sighting::Deadlock(..))
    }
}

#[cfg(test)]
mod tests {
    use super::Action::{End, Report, Wait};
    use super::*;

    /// The actions for sightings ten seconds apart, with a limit of fifteen.
    fn actions(sightings: &[&Sighting]) -> Vec<Action> {
        let mut vigil = Vigil::new(Duration::from_secs(15));
        let times = (0..).map(|step| Duration::from_secs(step * 10));
        let looks = sightings.iter().zip(times);
        looks
            .map(|(&seen, time)| vigil.note(seen.clone(), time, time))
            .collect()
    }

    fn deadlock(job: &str, ranks: &str) -> Sighting {
        Sighting::Deadlock(Some(job.into()), ranks.parse().unwrap())
    }

    #[test]
    fn only_one_deadlock_that_lasts_ends_a_job() {
        let (pair, more) = (&deadlock("a", "0-1"), &deadlock("a", "0-3"));
        assert_eq!(actions(&[pair, pair, more]), [Wait, Wait, End]);
        let unknown = &Sighting::Doubt(Verdict::Unknown);
        for between in [
            &Sighting::Fine,
            unknown,
            &deadlock("b", "0-1"),
            &deadlock("a", "2-3"),
        ] {
            assert!(!actions(&[pair, between, pair, pair]).contains(&End));
        }
    }

    #[test]
    fn a_long_doubt_is_reported_once() {
        let stalled = &Sighting::Doubt(Verdict::Stalled);
        assert_eq!(actions(&[stalled; 5]), [Wait, Wait, Report, Wait, Wait]);
        assert_eq!(actions(&[&Sighting::Fine; 3]), [Wait, Wait, Wait]);
    }
}
