//! The programs through which sites let a user run a command on a node.

use std::fmt;
use std::process::{Command, Stdio};
use std::str::FromStr;

use super::{Host, slurm};

/// How to reach a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Engine {
    /// A command that takes a host and then a line for that host's shell.
    Shell(RemoteShell),
    /// A step that overlaps the others of this Slurm job.
    Slurm(u32),
}

/// The words of a command like ssh. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteShell(Vec<String>);

impl Default for RemoteShell {
    /// ssh that never asks a question, and allocates no terminal to garble the answer.
    fn default() -> Self {
        let words = "ssh -T -x -o BatchMode=yes -o ConnectTimeout=10".split(' ');
        Self(words.map(str::to_owned).collect())
    }
}

impl FromStr for RemoteShell {
    type Err = &'static str;

    fn from_str(command: &str) -> Result<Self, Self::Err> {
        let words = shlex::split(command).filter(|words| !words.is_empty());
        words
            .map(Self)
            .ok_or("it is empty, or has an unclosed quote")
    }
}

impl fmt::Display for RemoteShell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&line(&self.0))
    }
}

impl Engine {
    /// The command that runs `words`, exactly as they are, on `host`.
    pub(super) fn command(&self, host: &Host, words: &[String]) -> Command {
        let mut command = match self {
            Self::Shell(RemoteShell(shell)) => {
                let mut command = Command::new(&shell[0]);
                command
                    .args(&shell[1..])
                    .arg(host.as_str())
                    .arg(line(words));
                command
            }
            Self::Slurm(job) => {
                let mut command = slurm::overlapping_step(*job, host);
                command.args(words);
                command
            }
        };
        command.stdin(Stdio::null());
        command
    }
}

fn line(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
}

/// Quoting on which sh, csh and fish agree: the user's login shell may be any of them.
fn quoted(word: &str) -> String {
    let mut quoted = String::from('\'');
    for character in word.chars() {
        match character {
            '\'' | '!' | '\\' => quoted.extend(['\'', '\\', character, '\'']),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_reach_the_far_side_unchanged() {
        let shell = r#"sh -c 'exec sh -c "$1"'"#.parse().unwrap();
        let awkward = r#"a b'; echo $HOME `id` \ "!x" *"#;
        let words = ["printf", "%s|%s", awkward, ""].map(String::from);
        let mut command = Engine::Shell(shell).command(&"n1".parse().unwrap(), &words);
        let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert_eq!(printed, format!("{awkward}|"));
    }
}
