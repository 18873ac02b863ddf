//! Writing a snapshot.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::FxHashMap;

use super::Snapshot;
use super::format::{Record, VERSION, threads};

impl Snapshot {
    /// Writes it in the form that [`Snapshot::read`] reads.
    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::new(GzEncoder::new(output, Compression::new(4)));
        let mut put = |record: Record| {
            serde_json::to_writer(&mut output, &record)?;
            output.write_all(b"\n")
        };
        put(Record::MpiscopeSnapshot(VERSION))?;
        put(Record::Job(self.job.clone()))?;
        let mut numbers = FxHashMap::default();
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
            put(Record::Rank { frames, observed })?;
        }
        put(Record::End(self.ranks.len() as u32))?;
        output.into_inner()?.finish()?.flush()
    }
}
