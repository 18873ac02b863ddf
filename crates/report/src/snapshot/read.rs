//! Putting a snapshot together from its records, which may be damaged.

use std::io::BufRead;
use std::sync::Arc;

use mpiscope_inspect::model::{Frame, Group, Rank};

use super::bulk::{Bulk, Needs};
use super::format::{RankLine, Record, groups, threads};
use super::lines::Lines;
use super::size::LARGEST_CONTENT;
use super::{Job, ReadError, Snapshot};

/// Threads share their frames in the file, but each takes memory for them. This allows a million
/// ranks with 250 frames in each look.
const MOST_FRAMES: usize = 1 << 29;

/// Of one rank, over both looks.
const MOST_THREADS: usize = 1 << 14;

impl Snapshot {
    /// Reads one snapshot, and nothing beyond its end. It starts no thread.
    pub fn read(input: impl BufRead) -> Result<Self, ReadError> {
        Self::read_quickly(input, Needs::ALL, 0)
    }

    /// The same, with up to so many more threads to parse a large one. Long lists that are not
    /// needed are passed over, and show as unknown.
    pub fn read_quickly(
        input: impl BufRead,
        needs: Needs,
        parsers: usize,
    ) -> Result<Self, ReadError> {
        Self::assemble(Lines::open(input, LARGEST_CONTENT)?, needs, parsers)
    }

    fn assemble(
        lines: Lines<impl BufRead>,
        needs: Needs,
        parsers: usize,
    ) -> Result<Self, ReadError> {
        let mut assembly = Assembly {
            bulk: Bulk::for_reading(needs),
            ..Assembly::default()
        };
        lines.for_each(
            parsers,
            |line| needs.include(line),
            |number, record| assembly.add(number, record),
        )?;
        assembly.finish().ok_or(ReadError::Truncated)
    }
}

/// What the records so far have said.
#[derive(Default)]
struct Assembly {
    job: Option<Job>,
    ranks: Vec<Rank>,
    has_ended: bool,
    stacks: Vec<Vec<Arc<Frame>>>,
    /// How many stacks came before the latest rank.
    stacks_in_use: usize,
    frames_in_use: usize,
    /// The stack of each thread of each rank. Their frames take no memory until all are counted.
    stack_numbers: Vec<u32>,
    groups: Vec<Group>,
    /// The long lists of the next rank.
    bulk: Bulk,
}

impl Assembly {
    fn add(&mut self, number: u64, record: Record) -> Result<(), ReadError> {
        let damaged = |cause| ReadError::damaged(number, cause);
        let implausible = |limit: usize, of| Err(ReadError::Implausible(format!("{limit} {of}")));
        let Some(job) = &self.job else {
            return match record {
                Record::Job(job) if job.size <= Group::MAX_SIZE => {
                    self.job = Some(job);
                    Ok(())
                }
                Record::Job(_) => implausible(Group::MAX_SIZE as usize, "ranks"),
                _ => Err(damaged("the job is not described")),
            };
        };
        let stacks_of_a_rank = match &record {
            Record::Rank(line) => line.frames.len(),
            Record::Frames(_) => self.stacks.len() - self.stacks_in_use + 1,
            _ => 0,
        };
        if stacks_of_a_rank > MOST_THREADS {
            return implausible(MOST_THREADS, "stacks for one rank");
        }
        match record {
            _ if self.has_ended => return Err(damaged("there is more after the end")),
            Record::Frames(frames) => self.stacks.push(frames),
            Record::Group(group) => self.groups.push(group),
            Record::Operations(operations) => self.bulk.add_operations(operations),
            Record::Requests(requests) => self.bulk.add_requests(requests),
            Record::Rank(line) => {
                let stacks = (line.frames.iter()).flat_map(|&it| self.stacks.get(it as usize));
                self.frames_in_use += stacks.map(Vec::len).sum::<usize>();
                if self.frames_in_use > MOST_FRAMES {
                    return Err(ReadError::TooLarge(format!("{MOST_FRAMES} stack frames")));
                }
                self.add_rank(line, job.size).map_err(damaged)?;
            }
            Record::End(count) if count as usize == self.ranks.len() && self.bulk.is_empty() => {
                self.has_ended = true
            }
            _ => return Err(damaged("lines are missing or out of order")),
        }
        Ok(())
    }

    fn finish(mut self) -> Option<Snapshot> {
        let job = self.job.filter(|_| self.has_ended)?;
        for (thread, number) in self
            .ranks
            .iter_mut()
            .flat_map(threads)
            .zip(self.stack_numbers)
        {
            thread
                .stack
                .frames
                .clone_from(&self.stacks[number as usize]);
        }
        Some(Snapshot::new(job, self.ranks))
    }

    fn add_rank(&mut self, line: RankLine, job_size: u32) -> Result<(), &'static str> {
        let mut rank = line.observed;
        if rank.rank.0 >= job_size || self.ranks.last().is_some_and(|last| last.rank >= rank.rank) {
            return Err("the rank is out of range or out of order");
        }
        let is_known = |&number: &u32| (number as usize) < self.stacks.len();
        if threads(&mut rank).count() != line.frames.len() || !line.frames.iter().all(is_known) {
            return Err("a thread's frames are missing");
        }
        self.stack_numbers.extend(line.frames);
        restore_groups(&mut rank, &line.groups, &self.groups).ok_or("a group is missing")?;
        let restored = self.bulk.put_back(&mut rank, &line.bulk);
        restored.ok_or("the rank's operations or requests are missing")?;
        self.stacks_in_use = self.stacks.len();
        self.ranks.push(rank);
        Ok(())
    }
}

fn restore_groups(rank: &mut Rank, left_out: &[(u32, u32)], shared: &[Group]) -> Option<()> {
    if left_out.is_empty() {
        return Some(());
    }
    let mut places = groups(rank).zip(0..);
    for &(place, number) in left_out {
        let (group, _) = places.find(|(_, at)| *at == place)?;
        *group = shared.get(number as usize)?.clone();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::io::{self, Cursor};

    use flate2::bufread::GzDecoder;
    use mpiscope_inspect::model::{Observation, WorldRank};

    use super::super::size::check_size_against;
    use super::*;

    #[test]
    fn one_byte_past_the_limit_is_refused_with_and_without_parsing() {
        let rank = |rank| Rank {
            rank: WorldRank(rank),
            process: None,
            observation: Observation::Exited,
        };
        let snapshot = Snapshot::new(Job::default(), (0..2000).map(rank).collect());
        let mut file = Vec::new();
        snapshot.write(&mut file).unwrap();
        let size = io::copy(&mut GzDecoder::new(&file[..]), &mut io::sink()).unwrap();

        let read = |limit, input| Snapshot::assemble(Lines::open(input, limit)?, Needs::ALL, 0);
        let mut input = Cursor::new(&file);
        check_size_against(size, &mut input).unwrap();
        assert_eq!(read(size, input).unwrap(), snapshot);
        for outcome in [
            check_size_against(size - 1, Cursor::new(&file)),
            check_size_against(size, Cursor::new(file.repeat(2))),
            read(size - 1, Cursor::new(&file)).map(drop),
        ] {
            std::assert_matches!(outcome, Err(ReadError::TooLarge(_)));
        }
    }
}
