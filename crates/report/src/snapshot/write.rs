//! Writing a snapshot.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::FxHashMap;

use super::format::{RankLine, Record, VERSION, groups, threads};
use super::{Snapshot, bulk};
use crate::group_numbers::{GroupNumbers, is_irregular};

impl Snapshot {
    /// Writes it in the form that [`Snapshot::read`] reads.
    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut output =
            BufWriter::with_capacity(1 << 16, GzEncoder::new(output, Compression::new(4)));
        let mut put = |record: Record| {
            serde_json::to_writer(&mut output, &record)?;
            output.write_all(b"\n")
        };
        put(Record::MpiscopeSnapshot(VERSION))?;
        put(Record::Job(self.job.clone()))?;
        let mut numbers = FxHashMap::default();
        let (mut group_numbers, mut groups_written) = (GroupNumbers::default(), 0);
        for mut observed in self.ranks.iter().cloned() {
            let mut frames = Vec::new();
            for thread in threads(&mut observed) {
                let stack = std::mem::take(&mut thread.stack.frames);
                let next = numbers.len() as u32;
                let number = *numbers.entry(stack.clone()).or_insert(next);
                if number == next {
                    put(Record::Frames(stack))?;
                }
                frames.push(number);
            }
            let mut left_out = Vec::new();
            for (group, place) in groups(&mut observed)
                .zip(0..)
                .filter(|it| is_irregular(it.0))
            {
                let (number, group) = (group_numbers.of(group), std::mem::take(group));
                if number == groups_written {
                    put(Record::Group(group))?;
                    groups_written += 1;
                }
                left_out.push((place, number));
            }
            let bulk = bulk::take_out(&mut observed, &mut put)?;
            put(Record::Rank(RankLine {
                frames,
                groups: left_out,
                bulk,
                observed,
            }))?;
        }
        put(Record::End(self.ranks.len() as u32))?;
        output.into_inner()?.finish()?.flush()
    }
}
