//! env(1) before the launcher, which would undo what we set.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{LIST_VARIABLE, Launch, PRELOAD, SANITIZER_OPTIONS, SLURM_LISTS, value_for};

/// Where glibc looks for programs when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

impl Launch {
    /// Does beforehand what env would do for the word at `index`, if that touches a variable that we
    /// add to. Returns whether the word has been replaced or removed.
    pub(super) fn stand_in_for_env(&mut self, index: usize) -> bool {
        let words = Vec::from_iter(self.words.iter().skip(index).take(2).cloned());
        let words = Vec::from_iter(words.iter().map(|word| word.as_bytes()));
        let ours = [PRELOAD, SANITIZER_OPTIONS, LIST_VARIABLE];
        let mut ours = ours.into_iter().chain(SLURM_LISTS);
        let (name, length) = match words[..] {
            [] => return false,
            [b"-i" | b"-" | b"--ignore-environment", ..] => {
                // env itself has yet to be found.
                self.environment.retain(|name, _| name == "PATH");
                (self.words[index], self.search_path) = ("-uPATH".into(), DEFAULT_PATH.into());
                return true;
            }
            [b"-u" | b"--unset", name] => (name, 2),
            [[b'-', b'u', name @ ..], ..] => (name, 1),
            [word, ..] => {
                if let Some(path) = value_for("PATH", word) {
                    self.search_path = OsStr::from_bytes(path).into();
                } else if let Some((name, value)) =
                    (ours.clone()).find_map(|name| Some((name, value_for(name, word)?)))
                {
                    self.set(name, OsStr::from_bytes(value));
                    self.words.remove(index);
                    return true;
                }
                (value_for("--unset", word).unwrap_or_default(), 1)
            }
        };
        let is_ours = ours.any(|ours| ours.as_bytes() == name);
        if is_ours {
            self.environment.remove(OsStr::from_bytes(name));
            self.words.drain(index..index + length);
        }
        is_ours
    }
}
