//! Ending a process and everything that descends from it.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::proc::{Proc, Stat};

/// How long a launcher gets to clear its nodes before everything here is killed.
const GRACE: Duration = Duration::from_secs(10);

/// Asks `root` to end, then whatever it leaves behind, and kills what outlasts the grace.
pub fn end_family(root: u32) {
    let start = Instant::now();
    let mut members = family(|process, _| process.0 == root);
    let mut asked = HashSet::new();
    // A process in uninterruptible sleep outlasts even SIGKILL.
    while !members.is_empty() && start.elapsed() < GRACE + GRACE / 2 {
        let started: HashMap<_, _> = members.iter().map(|(p, stat)| (*p, stat.started)).collect();
        for (process, stat) in &members {
            let pid = Pid::from_raw(process.0.cast_signed());
            if start.elapsed() > GRACE {
                let _ = kill(pid, Signal::SIGKILL);
            } else if !started.contains_key(&stat.parent) && asked.insert(*process) {
                let _ = kill(pid, Signal::SIGTERM);
                if stat.state == b'T' {
                    let _ = kill(pid, Signal::SIGCONT);
                }
            }
        }
        std::thread::sleep(Duration::from_millis(20));
        members = family(|process, stat| started.get(&process) == Some(&stat.started));
    }
}

/// The living processes that are `chosen` or descend from one that is, parents first.
pub(crate) fn family(chosen: impl Fn(Proc, &Stat) -> bool) -> Vec<(Proc, Stat)> {
    let mut members = Vec::new();
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in Proc::all() {
        match process.stat().filter(|stat| !stat.has_exited()) {
            Some(stat) if chosen(process, &stat) => members.push((process, stat)),
            Some(stat) => children
                .entry(stat.parent)
                .or_default()
                .push((process, stat)),
            None => {}
        }
    }
    let mut next = 0;
    while let Some((parent, _)) = members.get(next) {
        members.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    members
}
