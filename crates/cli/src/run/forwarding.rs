//! Getting the preload library and its settings through a launcher to the ranks on every node.
//!
//! Each launcher has its own ways to pass variables on or keep them back. The user's choices stand,
//! and ours are added to them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use mpiscope_host::remote::LauncherKind;

const PRELOAD: &str = "LD_PRELOAD";
const SANITIZER_OPTIONS: &str = "ASAN_OPTIONS";
/// Open MPI's list of variables for the ranks. Releases 3 and 4 refuse it together with `-x`.
const LIST: &str = "mca_base_env_list";
const LIST_VARIABLE: &str = "OMPI_MCA_mca_base_env_list";

/// A command line and its environment.
pub struct Launch {
    words: Vec<OsString>,
    environment: BTreeMap<OsString, OsString>,
}

impl Launch {
    pub fn new(words: Vec<OsString>) -> Self {
        let environment = std::env::vars_os().collect();
        Self { words, environment }
    }

    /// Sets a variable. One whose name begins with `MPISCOPE_` reaches every rank.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.into(), value.into());
    }

    fn get(&self, name: &str) -> Option<&OsStr> {
        let value = self.environment.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// The files that the words would name if they were commands, each with its word's index.
    pub fn programs(&self) -> impl Iterator<Item = (usize, PathBuf)> {
        let search_path = self.get("PATH").unwrap_or_default();
        let words = self.words.iter().enumerate();
        words.filter_map(move |(index, word)| {
            let mut places = std::env::split_paths(search_path).chain([PathBuf::new()]);
            let found = match word.as_bytes() {
                [b'-', ..] => None,
                bytes if bytes.contains(&b'/') => Some(word.into()),
                _ => places.find_map(|place| Some(place.join(word)).filter(|it| it.is_file())),
            };
            Some((index, found?.canonicalize().ok()?))
        })
    }

    /// The command that launches the job with `library` in each rank.
    pub fn into_command(mut self, library: &Path) -> Command {
        let library = library.as_os_str();
        self.prepend(PRELOAD, library, ":");
        // AddressSanitizer refuses to start behind any preloaded library.
        self.prepend(SANITIZER_OPTIONS, "verify_asan_link_order=0".as_ref(), ":");
        self.join_users_preloads(library);

        // Open MPI 5 forwards what this names, also from within a script. Others ignore it.
        let harvested = "PMIX_MCA_pmdl_ompi_include_envars";
        let usual = self.get(harvested).unwrap_or("OMPI_*".as_ref());
        self.set(harvested, join([usual, &self.names(",")], ","));

        let mut programs = self.programs();
        let launcher = programs
            .find_map(|(index, path)| Some((index, LauncherKind::of_program(&path)?, path)));
        drop(programs);
        match launcher {
            Some((index, LauncherKind::Orterun, path)) => {
                self.forward_through_orte(index, &path, library)
            }
            Some((index, LauncherKind::Hydra, _)) => self.forward_through_hydra(index),
            Some((index, LauncherKind::Srun, _)) => self.forward_through_srun(index),
            _ => {}
        }
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.environment);
        command
    }

    fn prepend(&mut self, name: &str, value: &OsStr, separator: &str) {
        let joined = join([value].into_iter().chain(self.get(name)), separator);
        self.set(name, joined);
    }

    /// The variables that the ranks need, in order.
    fn needed(&self) -> Vec<OsString> {
        let needed = self.environment.keys().filter(|name| {
            *name == PRELOAD
                || *name == SANITIZER_OPTIONS
                || name.as_bytes().starts_with(b"MPISCOPE_")
        });
        needed.cloned().collect()
    }

    fn names(&self, separator: &str) -> OsString {
        join(self.needed(), separator)
    }

    /// A value of `LD_PRELOAD` on the command line replaces the environment's, so it needs ours too.
    fn join_users_preloads(&mut self, library: &OsStr) {
        for index in 1..self.words.len() {
            let (before, word) = (&self.words[..index], &self.words[index]);
            self.words[index] = match before {
                [.., option, name] if name == PRELOAD && is_option(option, &["env", "genv"]) => {
                    join([library, word], ":")
                }
                [.., name] if name == LIST => with_preload(word, b';', library),
                [.., option] if option == "--export" => with_preload(word, b',', library),
                _ => match word.as_bytes().strip_prefix(b"--export=") {
                    Some(list) => {
                        let list = with_preload(OsStr::from_bytes(list), b',', library);
                        join(["--export".as_ref(), &*list], "=")
                    }
                    None => with_preload(word, 0, library),
                },
            };
        }
        if let Some(list) = self.get(LIST_VARIABLE) {
            self.set(LIST_VARIABLE, with_preload(list, b';', library));
        }
    }

    fn forward_through_orte(&mut self, launcher: usize, path: &Path, library: &OsStr) {
        let settings = self.open_mpi_settings(path);
        let setting = |name: &str| {
            let mut values = settings.lines().filter_map(|line| {
                let value = line.trim().strip_prefix(name)?.trim_start();
                Some(value.strip_prefix('=')?.trim())
            });
            values.next().map(OsString::from)
        };
        // The list cannot pass on by name a value that holds an equals sign.
        let entry = |name: OsString| match &self.environment[&name] {
            value if value.as_bytes().contains(&b'=') => join([&name, value], "="),
            _ => name,
        };
        let entries = join(self.needed().into_iter().map(entry), ";");
        let in_files = || Some(with_preload(&setting(LIST)?, b';', library));

        if let Some(index) = self.value_of(launcher, |word| word == LIST) {
            self.words[index] = join([&entries, &self.words[index]], ";");
        } else if let Some(list) = self
            .get(LIST_VARIABLE)
            .map(OsString::from)
            .or_else(in_files)
        {
            self.set(LIST_VARIABLE, join([entries, list], ";"));
        } else {
            let exported = |name: OsString| match setting("-x LD_PRELOAD") {
                Some(tuned) if name == PRELOAD => {
                    with_preload(&join([name, tuned], "="), 0, library)
                }
                _ => name,
            };
            let options = self.needed().into_iter().map(exported);
            let options: Vec<_> = options.flat_map(|name| ["-x".into(), name]).collect();
            // Each program of a job has its own options.
            for index in (launcher..self.words.len()).rev() {
                if index == launcher || self.words[index] == ":" {
                    self.words.splice(index + 1..index + 1, options.clone());
                }
            }
        }
    }

    /// The text of Open MPI's files of settings, the strongest first.
    fn open_mpi_settings(&self, launcher: &Path) -> String {
        let tuned = self.value_of(0, |word| is_option(word, &["tune"]));
        let tuned = tuned.map(|index| self.words[index].to_string_lossy());
        let mut files: Vec<PathBuf> = tuned
            .iter()
            .flat_map(|it| it.split(','))
            .map(Into::into)
            .collect();
        let home = self.get("HOME").map(Path::new);
        files.extend(home.map(|home| home.join(".openmpi/mca-params.conf")));
        files.push(match launcher.ancestors().nth(2) {
            Some(prefix) if prefix != "/usr" => prefix.join("etc/openmpi-mca-params.conf"),
            _ => "/etc/openmpi/openmpi-mca-params.conf".into(),
        });
        let texts = files
            .iter()
            .filter(|file| file.is_file())
            .flat_map(std::fs::read);
        texts
            .map(|text| format!("{}\n", String::from_utf8_lossy(&text)))
            .collect()
    }

    /// Hydra forwards everything, unless it is told otherwise.
    fn forward_through_hydra(&mut self, launcher: usize) {
        let restricts = |word| is_option(word, &["genvnone", "genvlist", "envnone", "envlist"]);
        if self.words[launcher..].iter().any(|word| restricts(word)) {
            let is_given = |name: &OsString| {
                let sets = |word: &OsString| {
                    word.as_bytes().split(|&b| b == b'=').next() == Some(name.as_bytes())
                };
                (self.words.windows(2)).any(|pair| is_option(&pair[0], &["genv"]) && sets(&pair[1]))
            };
            let names = self.needed().into_iter().filter(|name| !is_given(name));
            let options = names.flat_map(|name| {
                [
                    "-genv".into(),
                    name.clone(),
                    self.environment[&name].clone(),
                ]
            });
            let options: Vec<OsString> = options.collect();
            self.words.splice(launcher + 1..launcher + 1, options);
        }
    }

    /// So does srun. Its option outranks its variables.
    fn forward_through_srun(&mut self, launcher: usize) {
        let names = self.names(",");
        let extended = |list: &[u8]| match &*list.to_ascii_uppercase() {
            b"NONE" => names.clone(),
            [b'A', b'L', b'L'] | [b'A', b'L', b'L', b',', ..] => OsStr::from_bytes(list).into(),
            _ => join([&names, OsStr::from_bytes(list)], ","),
        };
        for name in ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"] {
            if let Some(list) = self.get(name) {
                self.set(name, extended(list.as_bytes()));
            }
        }
        for index in launcher + 1..self.words.len() {
            let word = self.words[index].as_bytes();
            if let Some(list) = word.strip_prefix(b"--export=") {
                self.words[index] = join(["--export".into(), extended(list)], "=");
            } else if self.words[index - 1] == "--export" {
                self.words[index] = extended(word);
            }
        }
    }

    /// The index of the word after the first `option` from `start` on.
    fn value_of(&self, start: usize, option: impl Fn(&OsStr) -> bool) -> Option<usize> {
        (start + 1..self.words.len()).find(|&index| option(&self.words[index - 1]))
    }
}

/// Launchers take their long options with one dash or two.
fn is_option(word: &OsStr, names: &[&str]) -> bool {
    let name = word.to_str().and_then(|word| word.strip_prefix('-'));
    name.is_some_and(|name| names.contains(&name.trim_start_matches('-')))
}

/// A list of `NAME=value` in which `library` leads any value of `LD_PRELOAD`.
fn with_preload(list: &OsStr, separator: u8, library: &OsStr) -> OsString {
    let entries = list.as_bytes().split(|&byte| byte == separator);
    let entries = entries.map(|entry| match entry.strip_prefix(b"LD_PRELOAD=") {
        Some(theirs) => [b"LD_PRELOAD=", library.as_bytes(), b":", theirs].concat(),
        None => entry.to_vec(),
    });
    OsString::from_vec(entries.collect::<Vec<_>>().join(&separator))
}

fn join(parts: impl IntoIterator<Item: AsRef<OsStr>>, separator: &str) -> OsString {
    let parts: Vec<_> = parts
        .into_iter()
        .map(|part| part.as_ref().to_owned())
        .collect();
    parts.join(OsStr::new(separator))
}
