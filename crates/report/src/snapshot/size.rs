//! The limit on a snapshot's size, and refusing a file that passes it without parsing any.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::MultiGzDecoder;

use super::ReadError;
use crate::text::bytes;

/// Room for several million ranks.
pub(super) const LARGEST_CONTENT: u64 = 16 << 30;

/// No deflated stream unpacks to more than this many times its size.
const BEST_COMPRESSION: u64 = 1032;

pub(super) fn unpacks_to_more_than(limit: u64) -> ReadError {
    ReadError::TooLarge(bytes(limit) + " unpacked")
}

/// Refuses a file that unpacks to more than the limit, and rewinds any other.
///
/// Parsing would notice too, but only after minutes, and with twice the limit in memory.
pub fn check_size(file: impl BufRead + Seek) -> Result<(), ReadError> {
    check_size_against(LARGEST_CONTENT, file)
}

pub(super) fn check_size_against(
    limit: u64,
    mut file: impl BufRead + Seek,
) -> Result<(), ReadError> {
    const SAMPLE: u64 = 16 << 20;
    /// How much better the rest is taken to pack than the sample, at most.
    const MARGIN: u64 = 4;
    let size = file.seek(SeekFrom::End(0))?;
    if size > limit / BEST_COMPRESSION {
        // Parsing gives a better account of any damage.
        let sample = unpacked_size(&mut file, SAMPLE).unwrap_or(0);
        let expected = sample.saturating_mul(size) / file.stream_position()?.max(1);
        if expected > limit / MARGIN
            && unpacked_size(&mut file, limit + 1).is_ok_and(|it| it > limit)
        {
            return Err(unpacks_to_more_than(limit));
        }
    }
    Ok(file.rewind()?)
}

fn unpacked_size(mut file: impl BufRead + Seek, at_most: u64) -> io::Result<u64> {
    file.rewind()?;
    let content = MultiGzDecoder::new(file).take(at_most);
    io::copy(
        &mut BufReader::with_capacity(1 << 18, content),
        &mut io::sink(),
    )
}
