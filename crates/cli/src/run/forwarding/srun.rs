//! srun, which forwards everything unless `--export` or one of its variables says otherwise.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::{Launch, SLURM_LISTS, join, value_for};

impl Launch {
    pub(super) fn forward_through_srun(&mut self) {
        for name in SLURM_LISTS {
            if let Some(list) = self.get(name) {
                self.set(name, self.exported(list.as_bytes()));
            }
        }
        for index in self.line.values(&["export"]).into_iter().flatten() {
            let word = self.words[index].as_bytes();
            self.words[index] = match value_for("--export", word) {
                Some(list) => join(["--export".into(), self.exported(list)], "="),
                None => self.exported(word),
            };
        }
    }

    /// A value for srun's `--export` that lets ours through.
    fn exported(&self, list: &[u8]) -> OsString {
        let (ours, theirs) = (
            join(self.needed(), ","),
            self.led(OsStr::from_bytes(list), b','),
        );
        match &*list.to_ascii_uppercase() {
            b"NONE" | b"NIL" => ours,
            b"ALL" | [b'A', b'L', b'L', b',', ..] => theirs,
            _ => join([ours, theirs], ","),
        }
    }
}
