//! Joining the nodes' answers, and saying of each missing rank why it is missing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use mpiscope_host::remote::{Host, Plan};
use mpiscope_inspect::model::{Observation, Process, Rank, WorldRank};
use mpiscope_report::snapshot::{Job, Launcher, Snapshot};
use mpiscope_report::text::list;

use super::collector::Answer;
use super::options::first_line;
use super::short_name;
use crate::Result;

type Failures = BTreeMap<Host, String>;

pub fn merge(plan: &Plan, mut answers: Vec<Answer>, failures: &Failures) -> Result<Snapshot> {
    let jobs = BTreeMap::from_iter(
        answers
            .iter()
            .flat_map(|answer| &answer.summary.jobs)
            .cloned(),
    );
    if jobs.len() > 1 || answers.iter().any(|answer| answer.summary.jobs.len() > 1) {
        let listing =
            String::from_iter(jobs.iter().map(|(id, about)| format!("  {id}  {about}\n")));
        let help =
            "help: name one by its launcher's process id, or its step with --slurm JOBID.STEP";
        return Err(format!("several MPI jobs run on those nodes:\n{listing}{help}").into());
    }

    let (mut job, mut ranks, mut vanished) = (None::<Job>, Vec::new(), HashSet::new());
    let (mut daemons, mut exited) = (Vec::new(), 0);
    // A node that was named in two ways has answered twice.
    answers.sort_by(|a, b| a.summary.host.cmp(&b.summary.host));
    answers.dedup_by(|a, b| a.summary.host == b.summary.host && a.first_rank() == b.first_rank());
    for answer in answers {
        exited += u64::from(answer.summary.exited);
        let host = short_name(&answer.summary.host);
        vanished.extend(
            answer
                .summary
                .vanished
                .iter()
                .map(|&pid| (host.clone(), pid)),
        );
        let Some(part) = answer.snapshot else {
            continue;
        };
        daemons.extend_from_slice(&part.job().daemons);
        // Where the launcher does not tell ranks the size, each node knows only its highest rank.
        if job.as_ref().is_none_or(|job| job.size < part.job().size) {
            job = Some(part.job().clone());
        }
        let corrected = |rank| by_our_clock(rank, answer.clock_correction_ms);
        ranks.extend(part.into_ranks().into_iter().map(corrected));
    }
    let mut job = job.ok_or_else(|| nothing_found(plan, failures))?;
    job.launcher = plan.launcher.clone().map(|it| Launcher {
        pid: it.pid,
        name: it.name,
    });
    job.daemons = daemons;
    job.size = job.size.max(plan.table.len() as u32);

    let found: HashSet<_> = ranks.iter().map(|rank| rank.rank).collect();
    let table = Some(&plan.table).filter(|table| table.len() == job.size as usize);
    let by_name: HashMap<_, _> = failures
        .iter()
        .map(|(host, why)| (short_name(host.as_str()), why))
        .collect();
    // The nodes count their exited ranks without knowing which they were.
    let unplaced = match u64::from(job.size) - found.len() as u64 == exited {
        true => Observation::Exited,
        false => Observation::Unreachable(unplaced(plan, failures)),
    };
    for rank in (0..job.size)
        .map(WorldRank)
        .filter(|rank| !found.contains(rank))
    {
        let process = table.map(|table| table[rank.0 as usize].clone());
        let explain = |Process { host, pid, .. }: &Process| {
            let name = short_name(host);
            let failure = by_name
                .get(&name)
                .map(|why| Observation::Unreachable(format!("{host}: {why}")));
            failure.or(vanished
                .contains(&(name, *pid))
                .then_some(Observation::Exited))
        };
        let observation = process.as_ref().and_then(explain);
        let observation = observation.unwrap_or_else(|| unplaced.clone());
        ranks.push(Rank {
            rank,
            process,
            observation,
        });
    }
    Ok(Snapshot::new(job, ranks))
}

/// Nodes' clocks may differ by more than the time between looks.
fn by_our_clock(mut rank: Rank, correction_ms: i64) -> Rank {
    if let Observation::Seen { earlier, latest } = &mut rank.observation {
        for look in earlier.iter_mut().chain([latest]) {
            look.time_ms = look.time_ms.saturating_add_signed(correction_ms);
            let recordings = look.mpi.iter_mut().flat_map(|state| &mut state.recording);
            for profile in recordings.flat_map(|recording| &mut recording.profile) {
                let calls = (profile.sites.iter_mut()).map(|site| &mut site.in_progress_since_ns);
                let clocks = profile.timing.iter_mut().map(|it| &mut it.running_since_ns);
                for moment in calls.chain(clocks).flatten() {
                    *moment = moment.saturating_add_signed(correction_ms.saturating_mul(1_000_000));
                }
            }
        }
    }
    rank
}

/// Why a rank may be missing, when its node is not known.
fn unplaced(plan: &Plan, failures: &Failures) -> String {
    const ROOM: usize = 3;
    let Some(help) = failures
        .values()
        .next()
        .map(|why| &why[first_line(why).len()..])
    else {
        let doubt = plan
            .doubt
            .as_deref()
            .map(|doubt| format!("; {}", first_line(doubt)));
        return format!(
            "not found on {}{}\nhelp: if the job has other nodes, name them with --hosts or --hostfile",
            some_of(plan.hosts.as_slice()),
            doubt.unwrap_or_default()
        );
    };
    let mut causes = BTreeMap::<_, BTreeSet<_>>::new();
    for (host, why) in failures {
        causes
            .entry(first_line(why))
            .or_default()
            .insert(host.clone());
    }
    let mut parts = Vec::from_iter(
        causes
            .into_iter()
            .map(|(cause, hosts)| (Vec::from_iter(hosts), cause)),
    );
    parts.sort();
    let others = Vec::from_iter(parts.drain(ROOM.min(parts.len())..).flat_map(|part| part.0));
    parts.extend((!others.is_empty()).then_some((others, "no answer either")));
    let parts = parts
        .iter()
        .map(|(hosts, cause)| format!("{}: {cause}", some_of(hosts)));
    Vec::from_iter(parts).join("; ") + help
}

fn nothing_found(plan: &Plan, failures: &Failures) -> String {
    if failures.is_empty() {
        let help = "help: it may have ended, or be another user's; `mpiscope ps` lists your jobs";
        return format!(
            "found no rank of the job on {}\n{help}",
            some_of(plan.hosts.as_slice())
        );
    }
    format!("no rank could be read: {}", unplaced(plan, failures))
}

/// `n1 and n2`, or `n1, n2, n3 and 61 more`.
fn some_of(hosts: &[Host]) -> String {
    const ROOM: usize = 3;
    let mut names = Vec::from_iter(hosts.iter().take(ROOM).map(Host::to_string));
    names.extend((hosts.len() > ROOM).then(|| format!("{} more", hosts.len() - ROOM)));
    list(&names, "and")
}

#[cfg(test)]
mod tests {
    use mpiscope_report::RankSet;
    use mpiscope_report::profile::{Options, Order, Report};

    use super::*;

    #[test]
    fn a_nodes_clock_does_not_change_its_profile() {
        let file = include_bytes!("../../../../fixtures/version_1.snapshot");
        let snapshot = Snapshot::read(&file[..]).unwrap();
        let profile = |correction_ms| {
            let ranks = snapshot.ranks().iter().cloned();
            let ranks = ranks.map(|rank| by_our_clock(rank, correction_ms));
            let snapshot = Snapshot::new(snapshot.job().clone(), ranks.collect());
            let options = Options {
                depth: 1,
                order: Order::Time,
                top: 10,
                per_rank: false,
            };
            let report = Report::of(&snapshot, &RankSet::all(), options);
            report.text().to_string()
        };
        assert!(profile(0).contains("MPI_Barrier"));
        assert_eq!(profile(60_000), profile(0));
    }
}
