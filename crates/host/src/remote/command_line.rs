//! Telling a launcher's own options from its programs and their arguments.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Options that take a name and a value.
const PAIRS: [&str; 7] = ["mca", "gmca", "omca", "prtemca", "pmixmca", "env", "genv"];
/// Options whose value may well be the name of a program, between spaces.
const NAMING: &str = "x J job-name A account p partition launcher launcher-exec bootstrap \
    bootstrap-exec rmk prolog epilog task-prolog task-epilog f hostfile machinefile app tune export \
    map-by rank-by bind-to wdir output output-filename distribution constraint";
/// Options that take hosts. A running hydra has overwritten the commas and colons between them.
pub(super) const HOST_LISTS: [&str; 3] = ["H", "host", "hosts"];

/// The parts of a launch, as indices of its words.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// Each option's name without dashes, and its values. `--name=value` is its own value.
    pub options: Vec<(String, Range<usize>)>,
    /// Where each program's options begin.
    pub sections: Vec<usize>,
    /// The programs.
    pub programs: Vec<usize>,
}

impl CommandLine {
    /// Reads what follows the `launcher`. Launchers have hundreds of options, so one that we do not
    /// know is taken to have a value unless the next word `is_program`.
    pub fn parse(
        words: &[impl AsRef<OsStr>],
        launcher: usize,
        is_program: impl Fn(&OsStr) -> bool,
    ) -> Self {
        let text = |index: usize| Some(words.get(index)?.as_ref().to_string_lossy());
        let is_value = |&index: &usize| {
            text(index).is_some_and(|word| {
                !word.starts_with('-') && word != ":" && !is_program(words[index].as_ref())
            })
        };
        let (mut line, mut index) = (Self::default(), launcher + 1);
        line.sections.push(index);
        while let Some(word) = text(index) {
            if !word.starts_with('-') {
                line.programs.push(index);
                let end = (index..words.len()).find(|&at| words[at].as_ref() == ":");
                line.sections.extend(end.map(|end| end + 1));
                index = end.map_or(words.len(), |end| end + 1);
                continue;
            }
            let name = word.trim_start_matches('-');
            index += 1;
            if let Some((name, _)) = name.split_once('=') {
                line.options.push((name.to_owned(), index - 1..index));
                continue;
            }
            let count = if PAIRS.contains(&name) {
                if text(index).is_some_and(|next| next.contains('=')) {
                    1
                } else {
                    2
                }
            } else if HOST_LISTS.contains(&name) {
                1 + (index + 1..).take_while(is_value).count()
            } else {
                usize::from(NAMING.split(' ').any(|known| known == name) || is_value(&index))
            };
            let end = words.len().min(index + count);
            line.options.push((name.to_owned(), index..end));
            index = end;
        }
        line
    }

    /// The values of each option that has one of these names.
    pub fn values(&self, names: &[&str]) -> Vec<Range<usize>> {
        let named = self
            .options
            .iter()
            .filter(|(name, _)| names.contains(&name.as_str()));
        named.map(|(_, values)| values.clone()).collect()
    }

    /// What a word that is an option's value says, without any `--name=` before that.
    pub fn bare(value: &str) -> &str {
        let joined = value.split_once('=').filter(|_| value.starts_with('-'));
        joined.map_or(value, |(_, value)| value)
    }
}

/// The executable file that a word names, for a process with this `PATH` and directory.
pub fn find_program(word: &OsStr, search_path: &OsStr, directory: &Path) -> Option<PathBuf> {
    let is_bare = !word.as_encoded_bytes().contains(&b'/');
    // Launchers find a bare name in the working directory too.
    let places = std::env::split_paths(search_path)
        .filter(|_| is_bare)
        .chain([".".into()]);
    let mut paths = places.map(|place| directory.join(place).join(word));
    paths.find(|path| {
        path.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_arguments_are_not_options() {
        for (launch, options, programs) in [
            (
                "srun -N2 --export=A -l app --export x",
                "N2 export l",
                "app",
            ),
            (
                "mpiexec -hosts a 2 b -genv A=1 -env B app app -f in",
                "hosts genv env",
                "app",
            ),
            ("mpirun --map-by app -x y app", "map-by x", "app"),
            (
                "mpirun --mca a b -n 1 far -x y : -x app app -H z",
                "mca n x",
                "far app",
            ),
        ] {
            let words = Vec::from_iter(launch.split(' '));
            let line = CommandLine::parse(&words, 0, |word| word == "app");
            let names = Vec::from_iter(line.options.iter().map(|(name, _)| name.as_str()));
            let found = Vec::from_iter(line.programs.iter().map(|&index| words[index]));
            assert_eq!((&*names.join(" "), &*found.join(" ")), (options, programs));
        }
    }
}
