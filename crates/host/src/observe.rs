//! Looking at every rank of a job, once or twice.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use mpiscope_inspect::model::{HandleKinds, Look, MpiState, Observation, Phase, Rank};

use crate::error::TRY_AGAIN;
use crate::look::Capture;
use crate::{Error, Job, Member, Place};
use crate::{live, parallel};

/// A rank stops only once it is given a processor, so it pays to wait for several at a time.
const RANKS_AT_ONCE: usize = 16;

/// Even with no rank in MPI, a second look is worth something only after this long.
const LEAST_INTERVAL: Duration = Duration::from_millis(30);

/// What to read from each rank. Whatever is left out costs the job nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Wanted {
    /// Every thread's stack.
    pub stacks: bool,
    /// Communicators and their queues.
    pub mpi: bool,
    /// The live objects of these kinds. Of two looks, only the later has them.
    pub handles: HandleKinds,
    /// What a diagnosis needs: two looks with time to run between them, and whether calls are idle.
    pub second_look: bool,
    /// The caller has the first of those two looks already.
    pub has_first_look: bool,
}

/// A rank's look so far, or what stands in the way.
type Attempt<T> = Result<T, Observation>;

/// Looks at each rank of `job`, twice if that is wanted. A rank that cannot be read says why.
pub fn observe(job: &Job, wanted: Wanted) -> Vec<Rank> {
    let mut observations = observations(&job.members, wanted);
    recognise_outlived_wrappers(job, &mut observations);
    let ranks = job.members.iter().zip(observations);
    ranks.map(|(member, seen)| member.seen_as(seen)).collect()
}

/// A wrapper script stands in for a rank that has yet to start, but also for one that has ended.
/// No rank returns from `MPI_Init` before its neighbours have entered it, which tells the two apart.
fn recognise_outlived_wrappers(job: &Job, observations: &mut [Observation]) {
    let is_past_init = |state: &MpiState| {
        let mut communicators = state.communicators.iter();
        state.phase == Phase::Running && communicators.any(|one| one.name == "MPI_COMM_WORLD")
    };
    let mut states = observations
        .iter()
        .filter_map(|seen| latest_state(seen)?.as_ref().ok());
    if !states.any(is_past_init) {
        return;
    }
    let lacks_mpi = |member: &Member| {
        member
            .live()
            .is_some_and(|rank| rank.space().is_ok_and(|space| !space.has_mpi()))
    };
    // A rank itself may have started since the job was found.
    let now =
        LazyCell::new(|| Job::of_pid(job.members.iter().find_map(Member::live)?.process.0).ok());
    for (index, (member, seen)) in job.members.iter().zip(observations).enumerate() {
        // Under `mpiscope run` a wrapper has a recorder too, which has seen no MPI_Init.
        let is_blank = |state: &Result<MpiState, String>| {
            matches!(
                state.as_ref().map(|state| state.phase),
                Err(_) | Ok(Phase::NotInitialized)
            )
        };
        if latest_state(seen).is_some_and(is_blank) && lacks_mpi(member) {
            let member = now.as_ref().and_then(|job| job.members.get(index));
            if member.is_some_and(lacks_mpi) {
                *seen = Observation::Exited;
            }
        }
    }
}

fn latest_state(observation: &Observation) -> Option<&Result<MpiState, String>> {
    match observation {
        Observation::Seen { latest, .. } => Some(&latest.mpi),
        _ => None,
    }
}

fn observations(members: &[Member], wanted: Wanted) -> Vec<Observation> {
    let is_live = members.iter().any(|member| member.live().is_some());
    let twice = wanted.second_look && !wanted.has_first_look && is_live;
    let mut early = wanted;
    if twice {
        early.handles = HandleKinds::default();
    }
    let first = look_at_all(members, early, |_, member| capture(member, early));
    let seen = |earlier, latest| Observation::Seen { earlier, latest };
    if !twice {
        let once = |look: Attempt<_>| look.map_or_else(|unseen| unseen, |look| seen(None, look));
        return first.into_iter().map(once).collect();
    }
    let since = Instant::now();
    if first.iter().flatten().any(|look| !look.stopped) {
        std::thread::sleep(LEAST_INTERVAL);
    }
    let second = look_at_all(members, wanted, |index, member| {
        live::let_run(first[index].as_ref().map_err(Clone::clone)?, since);
        capture(member, wanted)
    });
    let pair = |(earlier, latest): (Attempt<_>, Attempt<_>)| {
        latest.map_or_else(|unseen| unseen, |latest| seen(earlier.ok(), latest))
    };
    first.into_iter().zip(second).map(pair).collect()
}

/// No name is looked up until every rank runs again, lest that compete with a rank's stop.
fn look_at_all(
    members: &[Member],
    wanted: Wanted,
    capture: impl Fn(usize, &Member) -> Attempt<Box<Capture>> + Sync,
) -> Vec<Attempt<Box<Look>>> {
    let here = |member: &&Member| matches!(member.place, Place::Local { .. } | Place::Core(_));
    let threads = match members.iter().filter(here).count() {
        few @ ..=RANKS_AT_ONCE => few,
        many => parallel::cores().clamp(RANKS_AT_ONCE, many),
    };
    let numbered = members.iter().enumerate();
    let captures = parallel::map(threads, numbered, |(index, member)| capture(index, member));
    parallel::map(
        threads,
        members.iter().zip(captures),
        |(member, capture)| {
            let look = capture?.describe();
            Ok(Box::new(match member.live() {
                Some(rank) if wanted.second_look => rank.sample_until_idle(look, wanted)?,
                _ => look,
            }))
        },
    )
}

fn capture(member: &Member, wanted: Wanted) -> Attempt<Box<Capture>> {
    Ok(Box::new(match (&member.place, member.live()) {
        (_, Some(rank)) => rank.capture(wanted)?,
        (Place::Core(core), _) => core.capture(wanted),
        (elsewhere, _) => return Err(elsewhere.absence()),
    }))
}

impl From<Error> for Observation {
    fn from(error: Error) -> Self {
        match error {
            Error::Exited(_) => Self::Exited,
            // Without the process's id, ranks with one trouble are reported together.
            Error::Denied(_, denial) => Self::Unreachable(format!("not permitted: {denial}")),
            Error::Process(_, error) => Self::Unreachable(format!("{error}\n{TRY_AGAIN}")),
            other => Self::Unreachable(other.to_string()),
        }
    }
}
