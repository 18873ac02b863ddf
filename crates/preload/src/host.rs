//! This machine's name, and its file in a directory that all nodes share.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The machine's name.
pub fn name() -> io::Result<String> {
    let line = fs::read_to_string("/proc/sys/kernel/hostname")?;
    Ok(line.trim_end().to_owned())
}

/// Appends in one write, which mixes with no other rank's: each machine has a file of its own,
/// because network file systems order appends only within one.
pub fn append(directory: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = directory.join(name()?.replace('/', "_"));
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(bytes)
}
