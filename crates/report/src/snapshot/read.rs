//! Reading a snapshot, which may be damaged or not a snapshot at all.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use flate2::bufread::{GzDecoder, MultiGzDecoder};
use mpiscope_inspect::model::{Frame, Group, Queue, Rank};

use super::format::{Record, VERSION, groups, looks, threads};
use super::{Job, Snapshot};
use crate::text::bytes;

/// Room for the first line, which holds only the version.
const LONGEST_FIRST_LINE: u64 = 64;

/// Room for a rank with a million requests, in both looks and among its handles.
const LONGEST_LINE: u64 = 1 << 30;

/// Room for several million ranks.
const LARGEST_CONTENT: u64 = 16 << 30;

/// No deflated stream unpacks to more than this many times its size.
const BEST_COMPRESSION: u64 = 1032;

/// Threads share their frames in the file, but each takes memory for them. This allows a million
/// ranks with 250 frames in each look.
const MOST_FRAMES: usize = 1 << 29;

/// Of one rank, over both looks.
const MOST_THREADS: usize = 1 << 14;

/// Why a snapshot could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other kind of file.
    #[error(
        "this is neither a snapshot nor a core file\nhelp: `mpiscope snapshot -o FILE` makes one; leave it gzipped"
    )]
    Foreign,
    /// It has this other version of the format.
    #[error(
        "it is in version {0} of the snapshot format, and this mpiscope reads 1 to {VERSION}\n\
         help: read it with the mpiscope that wrote it, or a newer one"
    )]
    Version(u32),
    /// Its end is missing.
    #[error("the snapshot is cut short\nhelp: copy it again, or take another")]
    Truncated,
    /// Its content makes no sense.
    #[error(
        "the snapshot is damaged at line {line}: {cause}\nhelp: copy it again, or take another"
    )]
    Damaged {
        /// The line, counting from 1.
        line: u64,
        /// What is wrong there.
        cause: String,
    },
    /// It passes this limit.
    #[error("the snapshot is too large: the limit is {0}")]
    TooLarge(String),
}

impl ReadError {
    fn unpacks_to_more_than(limit: u64) -> Self {
        Self::TooLarge(bytes(limit) + " unpacked")
    }
}

/// Refuses a file that unpacks to more than the limit, and rewinds any other.
///
/// Parsing would notice too, but only after minutes, and with twice the limit in memory.
pub fn check_size(file: impl BufRead + Seek) -> Result<(), ReadError> {
    check_size_against(LARGEST_CONTENT, file)
}

fn check_size_against(limit: u64, mut file: impl BufRead + Seek) -> Result<(), ReadError> {
    let may_be_over = file.seek(SeekFrom::End(0))? > limit / BEST_COMPRESSION;
    file.rewind()?;
    if may_be_over {
        let content = MultiGzDecoder::new(&mut file).take(limit + 1);
        let mut content = BufReader::with_capacity(1 << 18, content);
        // Parsing gives a better account of any damage.
        if io::copy(&mut content, &mut io::sink()).is_ok_and(|size| size > limit) {
            return Err(ReadError::unpacks_to_more_than(limit));
        }
        file.rewind()?;
    }
    Ok(())
}

impl Snapshot {
    /// Reads one snapshot, and nothing beyond its end.
    pub fn read(input: impl BufRead) -> Result<Self, ReadError> {
        Self::read_at_most(LARGEST_CONTENT, input)
    }

    fn read_at_most(limit: u64, mut input: impl BufRead) -> Result<Self, ReadError> {
        const GZIP_FIRST_BYTE: u8 = 0x1f;
        match input.fill_buf()?.first() {
            None => return Err(ReadError::Truncated),
            Some(&GZIP_FIRST_BYTE) => {}
            Some(_) => return Err(ReadError::Foreign),
        }
        let mut lines = Lines {
            input: BufReader::with_capacity(1 << 16, GzDecoder::new(input)),
            line: Vec::new(),
            number: 0,
            content: 0,
            limit,
        };
        let job = lines.header()?;
        let ranks = lines.ranks(job.size)?;
        // Reading on to the end makes the decoder compare its checksum.
        match lines.fill(1)? {
            0 => Ok(Self::new(job, ranks)),
            _ => Err(lines.damaged("there is more after the end")),
        }
    }
}

struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    content: u64,
    limit: u64,
}

impl<R: BufRead> Lines<R> {
    fn header(&mut self) -> Result<Job, ReadError> {
        self.fill(LONGEST_FIRST_LINE)?;
        match serde_json::from_slice(&self.line) {
            Ok(Record::MpiscopeSnapshot(1..=VERSION)) => {}
            Ok(Record::MpiscopeSnapshot(other)) => return Err(ReadError::Version(other)),
            _ => return Err(ReadError::Foreign),
        }
        match self.record()? {
            Record::Job(job) if job.size <= Group::MAX_SIZE => Ok(job),
            Record::Job(_) => Err(ReadError::TooLarge(format!("{} ranks", Group::MAX_SIZE))),
            _ => Err(self.damaged("the job is not described")),
        }
    }

    fn ranks(&mut self, size: u32) -> Result<Vec<Rank>, ReadError> {
        let mut stacks: Vec<Vec<Arc<Frame>>> = Vec::new();
        let mut ranks: Vec<Rank> = Vec::new();
        let mut shared_groups = Vec::new();
        let (mut frames_in_use, mut stacks_in_use) = (0, 0);
        let too_many_threads =
            || ReadError::TooLarge(format!("{MOST_THREADS} stacks for one rank"));
        loop {
            let (numbers, left_out, mut rank) = match self.record()? {
                Record::Rank { frames, .. } if frames.len() > MOST_THREADS => {
                    return Err(too_many_threads());
                }
                Record::Frames(_) if stacks.len() - stacks_in_use >= MOST_THREADS => {
                    return Err(too_many_threads());
                }
                Record::Rank {
                    frames,
                    groups,
                    observed,
                } => (frames, groups, observed),
                Record::Group(group) => {
                    shared_groups.push(group);
                    continue;
                }
                Record::Frames(frames) => {
                    stacks.push(frames);
                    continue;
                }
                Record::End(count) if count as usize == ranks.len() => return Ok(ranks),
                _ => return Err(self.damaged("lines are missing or out of order")),
            };
            if rank.rank.0 >= size || ranks.last().is_some_and(|last| last.rank >= rank.rank) {
                return Err(self.damaged("the rank is out of range or out of order"));
            }
            let shared = numbers.iter().map(|&number| stacks.get(number as usize));
            frames_in_use += shared.clone().flatten().map(Vec::len).sum::<usize>();
            if frames_in_use > MOST_FRAMES {
                return Err(ReadError::TooLarge(format!("{MOST_FRAMES} stack frames")));
            }
            for (thread, frames) in threads(&mut rank).zip(shared.chain([None])) {
                let frames = frames.ok_or_else(|| self.damaged("a thread's frames are missing"))?;
                thread.stack.frames.clone_from(frames);
            }
            restore_groups(&mut rank, &left_out, &shared_groups)
                .ok_or_else(|| self.damaged("a group is missing"))?;
            stacks_in_use = stacks.len();
            trim(&mut rank);
            ranks.push(rank);
        }
    }

    fn record(&mut self) -> Result<Record, ReadError> {
        match self.fill(LONGEST_LINE)? {
            0 => Err(ReadError::Truncated),
            LONGEST_LINE => Err(ReadError::TooLarge(bytes(LONGEST_LINE) + " for one rank")),
            _ if self.content > self.limit => Err(ReadError::unpacks_to_more_than(self.limit)),
            _ => serde_json::from_slice(&self.line).map_err(|error| self.damaged(error)),
        }
    }

    /// Reads the next line, or `limit` bytes of it, and returns its length.
    fn fill(&mut self, limit: u64) -> Result<u64, ReadError> {
        self.line.clear();
        self.number += 1;
        let read = (&mut self.input)
            .take(limit)
            .read_until(b'\n', &mut self.line);
        let length = read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError::Truncated,
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => self.damaged(error),
            _ => ReadError::Io(error),
        })? as u64;
        self.content += length;
        Ok(length)
    }

    fn damaged(&self, cause: impl ToString) -> ReadError {
        ReadError::Damaged {
            line: self.number,
            cause: cause.to_string(),
        }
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

/// Parsing leaves room to spare in each short list, which adds up to much of a large job's memory.
fn trim(rank: &mut Rank) {
    for look in looks(rank) {
        look.threads.shrink_to_fit();
        let Ok(state) = &mut look.mpi else { continue };
        state.communicators.shrink_to_fit();
        for it in &mut state.communicators {
            for queue in [&mut it.sends, &mut it.receives, &mut it.unexpected] {
                if let Queue::Exact(list) | Queue::Partial(list) | Queue::Inferred(list) = queue {
                    list.shrink_to_fit();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use mpiscope_inspect::model::{Observation, WorldRank};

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

        let mut input = Cursor::new(&file);
        check_size_against(size, &mut input).unwrap();
        assert_eq!(Snapshot::read_at_most(size, input).unwrap(), snapshot);
        for outcome in [
            check_size_against(size - 1, Cursor::new(&file)),
            check_size_against(size, Cursor::new(file.repeat(2))),
            Snapshot::read_at_most(size - 1, &file[..]).map(drop),
        ] {
            std::assert_matches!(outcome, Err(ReadError::TooLarge(_)));
        }
    }
}
