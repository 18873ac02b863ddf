//! Host names, and the lists and files in which people give them to launchers.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The most names that a list may spell, repeats included. Files list a host once for each slot.
const MOST_NAMES: usize = 1 << 22;
/// The most different hosts. The largest machines have some 160,000 nodes.
const MOST_HOSTS: usize = 1 << 18;
const LONGEST_NAME: usize = 255;
const LARGEST_FILE: u64 = 64 << 20;

/// A name that no shell and no command's options could take for anything else.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host(String);

/// Different hosts, in the order of their first mention.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts {
    order: Vec<Host>,
    known: HashSet<Host>,
    mentions: usize,
}

/// What is wrong with a list or a file of hosts.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum HostsError {
    #[error(
        "{0:.80?} is not a host name\n\
         help: write names such as n1, n1:4, user@n1.example or n[01-16], with commas between them"
    )]
    Name(String),
    #[error("{0:.80?} has a malformed range\nhelp: write ranges as in n[01-16,20], lowest first")]
    Range(String),
    #[error(
        "too many names: the limits are {MOST_HOSTS} hosts and {MOST_NAMES} mentions of them\n\
         help: look for a mistyped range"
    )]
    TooMany,
    #[error("it names no host\nhelp: name at least one, and do not exclude it with ^")]
    Empty,
    #[error("it is larger than the limit of {} MiB\nhelp: check that it is the host file", LARGEST_FILE >> 20)]
    TooLarge,
    #[error("it is not UTF-8 text\nhelp: save it as UTF-8 or ASCII")]
    Encoding,
    #[error("{0}\nhelp: name a file that you can read, or list the nodes with --hosts")]
    Io(#[from] io::Error),
    #[error("line {0}: {1}")]
    Line(usize, Box<Self>),
    #[error("cannot use the host file {0}: {1}")]
    File(PathBuf, Box<Self>),
}

impl Host {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it names this machine.
    pub fn is_here(&self) -> bool {
        crate::is_this_host(&self.0) || ["127.0.0.1", "::1"].contains(&self.as_str())
    }
}

impl FromStr for Host {
    type Err = HostsError;

    fn from_str(name: &str) -> Result<Self, HostsError> {
        let is_plain = |part: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            !part.is_empty() && !part.starts_with(['-', '.']) && part.chars().all(allowed)
        };
        let (user, machine) = name.split_once('@').unwrap_or(("anyone", name));
        let valid = is_plain(user) && (is_plain(machine) || machine.parse::<Ipv6Addr>().is_ok());
        match valid && name.len() <= LONGEST_NAME {
            true => Ok(Self(name.to_owned())),
            false => Err(HostsError::Name(name.to_owned())),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Hosts {
    type Err = HostsError;

    /// Reads a list such as `n[01-16],gpu3:4`.
    fn from_str(list: &str) -> Result<Self, HostsError> {
        let mut hosts = Self::default();
        hosts.add_list(list)?;
        hosts.unless_empty()
    }
}

impl Hosts {
    /// Reads a host file of Open MPI, MPICH, PBS, LSF or Grid Engine, or Open MPI's rank file.
    pub fn from_file(path: &Path) -> Result<Self, HostsError> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(LARGEST_FILE + 1)
                .read_to_end(&mut bytes)?;
            if bytes.len() as u64 > LARGEST_FILE {
                return Err(HostsError::TooLarge);
            }
            Self::from_text(&String::from_utf8_lossy(&bytes))
        };
        read().map_err(|error| HostsError::File(path.to_owned(), Box::new(error)))
    }

    /// Reads the text of such a file.
    pub fn from_text(text: &str) -> Result<Self, HostsError> {
        if text.contains('\0') {
            return Err(HostsError::Encoding);
        }
        let (mut hosts, mut excluded) = (Self::default(), Self::default());
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (index, line) in lines.enumerate() {
            let names = names_on(line.trim_start_matches('\u{feff}'));
            let added = match names.strip_prefix('^') {
                Some(names) => excluded.add_list(names),
                None => hosts.add_list(names),
            };
            added.map_err(|error| HostsError::Line(index + 1, Box::new(error)))?;
        }
        let kept = hosts
            .order
            .into_iter()
            .filter(|host| !excluded.known.contains(host));
        kept.collect::<Self>().unless_empty()
    }

    /// The hosts, in order.
    pub fn as_slice(&self) -> &[Host] {
        &self.order
    }

    fn unless_empty(self) -> Result<Self, HostsError> {
        (!self.order.is_empty())
            .then_some(self)
            .ok_or(HostsError::Empty)
    }

    fn add_list(&mut self, list: &str) -> Result<(), HostsError> {
        let mut in_range = false;
        let separates = |c: char| {
            in_range = c == '[' || in_range && c != ']';
            !in_range && (c == ',' || c.is_whitespace())
        };
        for entry in list.split(separates).filter(|entry| !entry.is_empty()) {
            let pattern = Pattern::parse(without_slots(entry))?;
            self.mentions = self.mentions.saturating_add(pattern.count);
            if self.mentions > MOST_NAMES || pattern.count > MOST_HOSTS {
                return Err(HostsError::TooMany);
            }
            for name in pattern.names() {
                self.extend([name.parse()?]);
            }
            if self.order.len() > MOST_HOSTS {
                return Err(HostsError::TooMany);
            }
        }
        Ok(())
    }
}

impl Extend<Host> for Hosts {
    fn extend<I: IntoIterator<Item = Host>>(&mut self, hosts: I) {
        let new = hosts
            .into_iter()
            .filter(|host| self.known.insert(host.clone()));
        self.order.extend(new);
    }
}

impl FromIterator<Host> for Hosts {
    fn from_iter<I: IntoIterator<Item = Host>>(hosts: I) -> Self {
        let mut collected = Self::default();
        collected.extend(hosts);
        collected
    }
}

/// The part of a file's line that names hosts, without comment, settings or slot count.
fn names_on(line: &str) -> &str {
    let line = line.split('#').next().unwrap_or_default();
    let mut line = line.split("//").next().unwrap_or_default().trim();
    if let Some(("rank", placement)) = line.split_once(char::is_whitespace)
        && let Some((_, host)) = placement.split_once('=')
    {
        line = host.trim_start();
    }
    // Settings follow the names, and the word before the first `=` is the first setting's name.
    if let Some((start, _)) = line.split_once('=')
        && let Some((names, _)) = start
            .trim_end()
            .rsplit_once(|c: char| c.is_whitespace() || c == ':')
    {
        line = names.trim_end();
    }
    let mut words = line.split_whitespace();
    match (words.next(), words.next()) {
        (Some(name), Some(slots)) if is_number(slots.trim_start_matches(':')) || slots == ":" => {
            name
        }
        _ => line,
    }
}

/// `n1` of `n1:4`, `n1:*` or `n1:auto`.
fn without_slots(entry: &str) -> &str {
    match entry.split_once(':') {
        Some((name, slots)) if is_number(slots) || ["", "*", "auto"].contains(&slots) => name,
        _ => entry,
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// A name with ranges in brackets, as Slurm and pdsh write them.
struct Pattern<'a> {
    /// Fixed text, and the numbers that follow it.
    parts: Vec<(&'a str, Vec<Range>)>,
    ending: &'a str,
    count: usize,
}

struct Range {
    numbers: std::ops::RangeInclusive<u32>,
    /// As many digits as the first number was written with.
    width: usize,
}

impl<'a> Pattern<'a> {
    fn parse(entry: &'a str) -> Result<Self, HostsError> {
        let malformed = || HostsError::Range(entry.to_owned());
        let (mut parts, mut ending, mut count) = (Vec::new(), entry, 1_usize);
        let mut shortest = 0;
        while let Some((text, rest)) = ending.split_once('[') {
            let (ranges, rest) = rest.split_once(']').ok_or_else(malformed)?;
            let ranges: Option<Vec<_>> = ranges.split(',').map(Range::parse).collect();
            let ranges = ranges.ok_or_else(malformed)?;
            let sizes = ranges.iter().map(|range| range.numbers.size_hint().0);
            count = count.saturating_mul(sizes.fold(0, usize::saturating_add));
            shortest += text.len() + 1;
            parts.push((text, ranges));
            ending = rest;
        }
        if shortest + ending.len() > LONGEST_NAME {
            return Err(HostsError::Name(entry.to_owned()));
        }
        Ok(Self {
            parts,
            ending,
            count,
        })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let mut starts = vec![String::new()];
        for (text, ranges) in &self.parts {
            let numbers = || {
                ranges
                    .iter()
                    .flat_map(|range| range.numbers.clone().map(|n| (n, range.width)))
            };
            let longer = starts.iter().flat_map(|start| {
                numbers().map(move |(number, width)| format!("{start}{text}{number:0width$}"))
            });
            starts = longer.collect();
        }
        starts.into_iter().map(|start| start + self.ending)
    }
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let number =
            |word: &str| (is_number(word) && word.len() < 10).then(|| word.parse().ok())?;
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last) = (first.trim(), last.trim());
        let numbers = number(first)?..=number(last)?;
        let width = first.len();
        (!numbers.is_empty()).then_some(Self { numbers, width })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn shown(hosts: Result<Hosts, HostsError>) -> String {
        match hosts {
            Ok(hosts) => Vec::from_iter(hosts.as_slice().iter().map(Host::as_str)).join(" "),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn lists_are_read_as_launchers_read_them() {
        for (list, expected) in [
            ("n[08-10],gpu3", "n08 n09 n10 gpu3"),
            ("n[9-10,2]-ib:4, n2-ib", "n9-ib n10-ib n2-ib"),
            ("r[1-2]n[0-1]", "r1n0 r1n1 r2n0 r2n1"),
            ("a:2,a:*,me@b.example 10.0.0.1:8", "a me@b.example 10.0.0.1"),
            ("fd00::1", "fd00::1"),
        ] {
            assert_eq!(shown(list.parse()), expected);
        }
    }

    #[test]
    fn files_are_read_as_launchers_read_them() {
        for file in [
            "n1 slots=4 max_slots=8\nn2 slots = 4",
            "\u{feff}# nodes\r\n\r\n  n1:4\r\nn1 # again\r\n\tn2:2:ifhn=10.0.0.2\r\n",
            "n1\rn2:4 binding=user:0,2\r",
            "n1 4 all.q@n1 UNDEFINED\nn2 4 all.q@n2 UNDEFINED\n",
            "n1 n1 n2 n2\n",
            "n1 : 4\nn2: 4\n",
            "rank 0=n1 slot=0:0-2\nrank 1 = n2 slot=1\n",
            "n[1-3] slots=2 // all\n^n3\n",
        ] {
            assert_eq!(shown(Hosts::from_text(file)), "n1 n2", "{file:?}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused_with_its_cause() {
        for (file, cause) in [
            (
                "n1\n-oProxyCommand",
                "line 2: \"-oProxyCommand\" is not a host name",
            ),
            ("-oProxyCommand=x", "is not a host name"),
            ("me@-v", "is not a host name"),
            ("n1;id", "is not a host name"),
            ("$(id)", "is not a host name"),
            ("slots=4", "is not a host name"),
            ("n[3-1]", "malformed range"),
            ("n[1-", "malformed range"),
            ("n[0-999999999]", "too many"),
            ("a[0-999]b[0-999]c[0-999]", "too many"),
            ("# nothing\n", "names no host"),
            ("n\x001\0", "not UTF-8"),
        ] {
            let message = shown(Hosts::from_text(file));
            assert!(message.contains(cause), "{file:?}: {message}");
        }
    }

    proptest! {
        // PROPTEST_CASES makes a long fuzzing run of this.
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), ..Config::default() })]

        #[test]
        fn any_text_gives_safe_names_or_an_error(
            text in r"(n|rank |slots|[0-9]{1,3}|\[[0-9]{1,2}-[0-9]{1,2}\]|[-\[\],:=@^#. \r\n]|\PC){0,12}"
        ) {
            let Ok(hosts) = Hosts::from_text(&text) else { return Ok(()) };
            for host in hosts.as_slice() {
                let safe = |c: char| c.is_ascii_alphanumeric() || "._-@:".contains(c);
                prop_assert!(host.0.chars().all(safe) && !host.0.starts_with('-'));
            }
            let again: Hosts = shown(Ok(hosts.clone())).parse().unwrap();
            prop_assert_eq!(again.as_slice(), hosts.as_slice());
        }
    }
}
