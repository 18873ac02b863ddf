//! From a snapshot's packed bytes to its records. A large one is parsed on several threads.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use flate2::bufread::GzDecoder;
use mpiscope_inspect::model::{Queue, Rank};

use super::ReadError;
use super::format::{Record, VERSION, looks, queues};
use super::size::unpacks_to_more_than;
use crate::text::bytes;

/// Room for the first line, which holds only the version.
const LONGEST_FIRST_LINE: u64 = 64;

/// Before version 3, a rank's line held all of its requests.
const LONGEST_LINE: u64 = 1 << 30;

/// This many bytes of lines are worth a thread.
const BATCH: usize = 1 << 20;

/// One thread unpacks, and cannot feed more than these.
const MOST_PARSERS: usize = 8;

/// The lines of one snapshot, after its first.
pub(super) struct Lines<R> {
    input: BufReader<GzDecoder<R>>,
    /// Of the latest line, counting from 1.
    number: u64,
    content: u64,
    limit: u64,
}

/// Lines that have yet to be parsed.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    /// Each one's number, and its place in the text.
    lines: Vec<(u64, Range<usize>)>,
}

/// Records with their line numbers, unless a line is none.
type Parsed = Result<Vec<(u64, Record)>, ReadError>;

impl<R: BufRead> Lines<R> {
    /// Checks that `input` begins a snapshot of a known version.
    pub fn open(mut input: R, limit: u64) -> Result<Self, ReadError> {
        const GZIP_FIRST_BYTE: u8 = 0x1f;
        match input.fill_buf()?.first() {
            None => return Err(ReadError::Truncated),
            Some(&GZIP_FIRST_BYTE) => {}
            Some(_) => return Err(ReadError::Foreign),
        }
        let mut lines = Self {
            input: BufReader::with_capacity(1 << 17, GzDecoder::new(input)),
            number: 0,
            content: 0,
            limit,
        };
        let mut first = Vec::new();
        lines.append(&mut first, LONGEST_FIRST_LINE)?;
        match serde_json::from_slice(&first) {
            Ok(Record::MpiscopeSnapshot(1..=VERSION)) => Ok(lines),
            Ok(Record::MpiscopeSnapshot(other)) => Err(ReadError::Version(other)),
            _ => Err(ReadError::Foreign),
        }
    }

    /// Visits the record and number of each line that `is_needed`, in order.
    ///
    /// It reads to the end, where the decoder compares its checksum.
    pub fn for_each(
        mut self,
        parsers: usize,
        is_needed: impl Fn(&[u8]) -> bool,
        mut visit: impl FnMut(u64, Record) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let mut deliver = |parsed: Parsed| {
            let mut records = parsed?.into_iter();
            records.try_for_each(|(number, record)| visit(number, record))
        };
        let parsers = parsers.min(MOST_PARSERS);
        thread::scope(|scope| {
            let mut parsing = VecDeque::new();
            loop {
                let mut batch = Batch::default();
                let more = self.fill(&mut batch, &is_needed);
                let (batch, is_last) = (Arc::new(batch), !matches!(more, Ok(true)));
                let shared = Arc::clone(&batch);
                let spawn = || thread::Builder::new().spawn_scoped(scope, move || shared.parse());
                match (parsers > 0 && !is_last).then(spawn) {
                    Some(Ok(parser)) => {
                        parsing.push_back(parser);
                        let due = parsing.len().saturating_sub(parsers);
                        parsing
                            .drain(..due)
                            .map(joined)
                            .try_for_each(&mut deliver)?;
                    }
                    // The system may have refused the thread.
                    _ => {
                        let parsed = batch.parse();
                        parsing.drain(..).map(joined).try_for_each(&mut deliver)?;
                        deliver(parsed)?;
                    }
                }
                if is_last {
                    return more.map(drop);
                }
            }
        })
    }

    /// Says whether lines may follow.
    fn fill(
        &mut self,
        batch: &mut Batch,
        is_needed: impl Fn(&[u8]) -> bool,
    ) -> Result<bool, ReadError> {
        while batch.text.len() < BATCH {
            let start = batch.text.len();
            match self.append(&mut batch.text, LONGEST_LINE)? {
                0 => return Ok(false),
                LONGEST_LINE => {
                    return Err(ReadError::Implausible(
                        bytes(LONGEST_LINE) + " for one line",
                    ));
                }
                _ if self.content > self.limit => return Err(unpacks_to_more_than(self.limit)),
                _ if !is_needed(&batch.text[start..]) => batch.text.truncate(start),
                _ => batch.lines.push((self.number, start..batch.text.len())),
            }
        }
        Ok(true)
    }

    /// Reads the next line, or `limit` bytes of it, and returns its length.
    fn append(&mut self, text: &mut Vec<u8>, limit: u64) -> Result<u64, ReadError> {
        self.number += 1;
        let read = (&mut self.input).take(limit).read_until(b'\n', text);
        let length = read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ReadError::Truncated,
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                ReadError::damaged(self.number, error)
            }
            _ => ReadError::Io(error),
        })? as u64;
        self.content += length;
        Ok(length)
    }
}

impl Batch {
    fn parse(&self) -> Parsed {
        let record = |(number, place): (u64, Range<usize>)| {
            // One check of the line is faster than one of each string in it.
            let line = str::from_utf8(&self.text[place]);
            let line = line.map_err(|error| ReadError::damaged(number, error))?;
            let record = serde_json::from_str(line);
            let mut record = record.map_err(|error| ReadError::damaged(number, error))?;
            if let Record::Rank(line) = &mut record {
                trim(&mut line.observed);
            }
            Ok((number, record))
        };
        self.lines.iter().cloned().map(record).collect()
    }
}

/// Parsing leaves room to spare in each short list, which adds up to much of a large job's memory.
fn trim(rank: &mut Rank) {
    for look in looks(rank) {
        look.threads.shrink_to_fit();
        if let Ok(state) = &mut look.mpi {
            state.communicators.shrink_to_fit();
        }
        let lists = queues(look).filter_map(Queue::operations_mut);
        lists.for_each(Vec::shrink_to_fit);
    }
}

fn joined(parser: ScopedJoinHandle<Parsed>) -> Parsed {
    (parser.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
