//! Whether one rank is blocked, or can still act.

use mpiscope_inspect::model::{
    Look, MpiCall, MpiState, Observation, Owner, Phase, Rank, Status, Thread, ThreadLevel,
    WorldRank,
};

use super::calls::Call;
use super::directory::Directory;
use super::motion::{communicated, progress};
use super::needs::Need;
use super::waits::{Mode, Unfinished, Wait};
use crate::describe::Site;

/// A look charges a sleeping thread a few microseconds. One that used less than this did not run.
const WAKING_NS: u64 = 500_000;

/// A thread has polled often if it has used this much processor time, or slept this many times.
const RUNNING_NS: u64 = 5_000_000;
const RUNNING_SLEEPS: u64 = 20;

/// What is known of one rank's ability to act.
#[derive(Debug)]
pub struct Standing<'a> {
    pub rank: WorldRank,
    pub state: State<'a>,
    /// The thread that best shows where the rank is.
    pub thread: Option<&'a Thread>,
    /// What its threads in blocking calls waited for at the latest look.
    pub waits: Vec<Wait<'a>>,
    /// What its non-blocking collectives need.
    pub background: Vec<Need<'a>>,
    /// The times of the two looks, in milliseconds.
    pub watched: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State<'a> {
    /// It does nothing but wait.
    Blocked,
    /// It communicated between the looks.
    Moving,
    /// It is in no call that blocks.
    Outside,
    /// It is in `MPI_Test` or its kin.
    Polling,
    /// It waits, but this other thread of it may still send.
    OtherThread(&'a Thread),
    Stopped,
    /// It is in `MPI_Init`.
    Starting,
    /// It is in `MPI_Finalize`, and will start nothing new.
    Finalizing,
    Finalized,
    Exited,
    Unsure(Doubt<'a>),
}

/// Why a rank that may be blocked must count as able to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt<'a> {
    /// The rank, or its MPI library, could not be read for this reason.
    Unreadable(&'a str),
    /// Its call waits for something that is on no queue.
    Traceless,
    /// The recorder cannot follow what it waits for, for this reason.
    Unmodelled(&'a str),
    /// Its call may also be waiting for a request that is on no queue.
    Unlisted,
    /// Its call is of a kind that never shows what it waits for.
    Opaque,
    /// Nothing would show if it communicated between the looks.
    Uncounted,
    /// It got no processor time between the looks.
    Starved,
    /// It was working inside MPI, and not just waiting.
    Busy,
    /// One look cannot show whether what it waits for has just happened.
    SingleLook,
}

impl State<'_> {
    /// Whether it will never send or receive anything new.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::Finalizing | Self::Finalized | Self::Exited)
    }
}

impl<'a> Standing<'a> {
    pub fn of(directory: &Directory<'a>, rank: &'a Rank) -> Self {
        let mut standing = Self {
            rank: rank.rank,
            state: State::Exited,
            thread: None,
            waits: Vec::new(),
            background: Vec::new(),
            watched: None,
        };
        match &rank.observation {
            Observation::Exited => {}
            Observation::Unreachable(why) => standing.state = State::Unsure(Doubt::Unreadable(why)),
            Observation::Seen { earlier, latest } => {
                let looks = Looks {
                    earlier: earlier.as_deref(),
                    latest,
                };
                standing.examine(directory, looks);
            }
        }
        standing
    }

    fn examine(&mut self, directory: &Directory<'a>, looks: Looks<'a>) {
        let Looks { earlier, latest } = looks;
        self.watched = earlier.map(|earlier| (earlier.time_ms, latest.time_ms));
        let in_mpi = || calls(latest).next();
        let shown = blocking_calls(latest).next().or_else(in_mpi);
        self.thread = shown.map(|(thread, _)| thread).or(latest.threads.first());

        let unfinished = Unfinished::of(directory, self.rank, latest);
        let mut doubt = None;
        for (thread, call) in blocking_calls(latest) {
            match unfinished.wait(thread, call) {
                Ok(wait) => self.waits.push(wait),
                Err(why) => doubt = Some(why),
            }
        }
        self.waits.shrink_to_fit();
        self.background = unfinished.into_background();
        self.state = self.state_without_waits(looks).unwrap_or_else(|| {
            match (doubt.or_else(|| self.doubt(looks)), looks.active_thread()) {
                (Some(doubt), _) => State::Unsure(looks.explain(doubt)),
                (None, Some(thread)) => State::OtherThread(thread),
                (None, None) => State::Blocked,
            }
        });
    }

    /// The states that do not depend on what the rank waits for.
    fn state_without_waits(&self, looks: Looks<'a>) -> Option<State<'a>> {
        let latest = looks.latest;
        let phase = latest.mpi.as_ref().ok().map(|state| state.phase);
        let transferring = self.needs().any(|need| need.transits().next().is_some());
        let did_io = (looks.earlier).is_some_and(|earlier| earlier.io_bytes != latest.io_bytes);
        let in_mpi = calls(latest).next().is_some();
        let frames = self.thread.iter().flat_map(|thread| &thread.stack.frames);
        let innermost = frames
            .map(|frame| frame.owner)
            .find(|&it| it != Owner::System);
        let in_callback = innermost == Some(Owner::Program);
        let call = in_mpi.then(|| Call::named(self.call()));
        Some(match (phase, call) {
            _ if latest.stopped => State::Stopped,
            _ if looks.moved() || transferring && did_io => State::Moving,
            (Some(Phase::Finalized), _) => State::Finalized,
            (Some(Phase::Finalizing), _) => State::Finalizing,
            (Some(Phase::FinalizeCallbacks), Some(Call::Finalize)) if in_callback => State::Outside,
            (_, Some(Call::Init)) => State::Starting,
            (_, Some(Call::Poll)) => State::Polling,
            (_, None) if !is_unwound(latest) => State::Unsure(Doubt::Unreadable(no_stack(latest))),
            (_, None | Some(Call::Local)) => State::Outside,
            _ => return None,
        })
    }

    /// Why its waits cannot be relied on, if they cannot.
    fn doubt(&self, looks: Looks<'a>) -> Option<Doubt<'a>> {
        let state = looks.latest.mpi.as_ref().ok()?;
        if !blocking_calls(looks.latest).all(|(thread, call)| call.idle || looks.idled(thread)) {
            return Some(Doubt::Busy);
        }
        let Some(earlier) = looks.earlier else {
            // A request that has just finished could be the one that the call waits for.
            let certain = self.waits.iter().all(|wait| wait.mode == Mode::All)
                && self.needs().all(|need| need.held);
            let finished = !certain && has_finished_operation(state);
            return finished.then_some(Doubt::SingleLook);
        };
        let ran = |(thread, _)| looks.ran(thread);
        if let Err(why) = &earlier.mpi {
            Some(Doubt::Unreadable(why))
        } else if earlier.stopped || !blocking_calls(looks.latest).any(ran) {
            Some(Doubt::Starved)
        } else if progress(state).is_none() && !self.needs().all(|n| n.view.counts_messages()) {
            Some(Doubt::Uncounted)
        } else {
            None
        }
    }

    /// All that its threads wait for.
    pub fn needs(&self) -> impl Iterator<Item = &Need<'a>> {
        self.waits.iter().flat_map(|wait| &wait.needs)
    }

    pub fn is_in_blocking_call(&self) -> bool {
        (self.thread.and_then(|thread| thread.stack.call.as_ref())).is_some_and(blocks)
    }

    /// The MPI function that it is in.
    pub fn call(&self) -> Option<&'a str> {
        call_name(self.thread?)
    }

    /// Where it is in the program.
    pub fn site(&self) -> Option<Site<'a>> {
        site(self.thread?)
    }
}

/// The MPI function that a thread is in.
pub fn call_name(thread: &Thread) -> Option<&str> {
    thread.stack.call.as_ref()?.name.as_deref()
}

/// A thread's innermost frame in the program's own code.
pub fn site(thread: &Thread) -> Option<Site<'_>> {
    thread
        .stack
        .program_frames()
        .next()
        .map(|frame| Site::of(frame))
}

/// The library function that the program has called, such as `sleep`.
pub fn library_call(thread: &Thread) -> Option<&str> {
    let frames = thread.stack.frames.iter();
    let inner = frames.take_while(|frame| frame.owner != Owner::Program);
    site(thread).and(inner.last()?.function.as_deref())
}

#[derive(Clone, Copy)]
struct Looks<'a> {
    earlier: Option<&'a Look>,
    latest: &'a Look,
}

impl<'a> Looks<'a> {
    fn before(self, thread: &Thread) -> Option<&'a Thread> {
        (self.earlier?.threads.iter()).find(|before| before.id == thread.id)
    }

    /// Whether a thread had the time to notice what had reached it by the earlier look.
    fn ran(self, thread: &Thread) -> bool {
        let usage = thread.usage.zip(self.before(thread).and_then(|t| t.usage));
        usage.is_some_and(|(now, before)| {
            now.cpu_ns.saturating_sub(before.cpu_ns) >= RUNNING_NS
                || now.sleeps.saturating_sub(before.sleeps) >= RUNNING_SLEEPS
        })
    }

    fn idled(self, thread: &Thread) -> bool {
        let call = self.before(thread).and_then(|t| t.stack.call.as_ref());
        call.is_some_and(|call| call.idle)
    }

    /// Whether it communicated, or entered or left a blocking call.
    fn moved(self) -> bool {
        let Some(earlier) = self.earlier else {
            return false;
        };
        let places = |look| blocking_calls(look).map(|(t, call)| (t.id, &call.name, site(t)));
        let states = earlier.mpi.as_ref().ok().zip(self.latest.mpi.as_ref().ok());
        let comparable = is_unwound(earlier) && is_unwound(self.latest);
        comparable && !places(earlier).eq(places(self.latest))
            || states.is_some_and(|(earlier, latest)| communicated(earlier, latest))
    }

    /// A thread that is not blocked in MPI, may call it, and has not gone to sleep for good.
    fn active_thread(self) -> Option<&'a Thread> {
        let threads = &self.latest.threads;
        let level = self.latest.mpi.as_ref().ok()?.thread_level;
        let only_main = calls(self.latest).all(|(thread, _)| thread.id == threads[0].id);
        if only_main && level.is_some_and(|level| level <= ThreadLevel::Funneled) {
            return None;
        }
        let is_blocked = |thread: &Thread| thread.stack.call.as_ref().is_some_and(blocks);
        (threads.iter()).find(|t| !t.stack.helper && !is_blocked(t) && !self.stayed_parked(t))
    }

    fn stayed_parked(self, thread: &Thread) -> bool {
        let slept_through = |before: &Thread| {
            let usage = thread.usage.zip(before.usage);
            before.parked && usage.is_some_and(|(a, b)| a.cpu_ns.abs_diff(b.cpu_ns) < WAKING_NS)
        };
        thread.parked && (self.earlier.is_none() || self.before(thread).is_some_and(slept_through))
    }

    /// Prefers the decoder's own account of why it saw too little.
    fn explain(self, doubt: Doubt<'a>) -> Doubt<'a> {
        match (&self.latest.mpi, doubt) {
            (Err(why), _) => Doubt::Unreadable(why),
            (Ok(state), Doubt::Traceless | Doubt::Uncounted) => {
                (state.limitation.as_deref()).map_or(doubt, Doubt::Unreadable)
            }
            _ => doubt,
        }
    }
}

/// The program's threads that are in MPI.
fn calls(look: &Look) -> impl Iterator<Item = (&Thread, &MpiCall)> {
    let threads = look.threads.iter().filter(|thread| !thread.stack.helper);
    threads.filter_map(|thread| Some((thread, thread.stack.call.as_ref()?)))
}

fn blocking_calls(look: &Look) -> impl Iterator<Item = (&Thread, &MpiCall)> {
    calls(look).filter(|(_, call)| blocks(call))
}

fn blocks(call: &MpiCall) -> bool {
    Call::named(call.name.as_deref()).blocks()
}

/// Whether the main thread's stack shows enough to tell if it is in MPI.
fn is_unwound(look: &Look) -> bool {
    look.threads.first().is_some_and(|main| {
        let whole = main.stack.truncated.is_none() && !main.stack.frames.is_empty();
        whole || main.stack.call.is_some() || site(main).is_some()
    })
}

/// Why the main thread's stack shows too little.
fn no_stack(look: &Look) -> &str {
    let main = look.threads.first().map(|main| &main.stack);
    let never_begun = main.filter(|stack| stack.frames.is_empty());
    (never_begun.and_then(|stack| stack.truncated.as_deref()))
        .unwrap_or("its stack could not be read")
}

fn has_finished_operation(state: &MpiState) -> bool {
    let queues = (state.communicators.iter()).flat_map(|c| [&c.sends, &c.receives]);
    let mut operations = queues.filter_map(|queue| queue.operations()).flatten();
    operations.any(|operation| operation.status == Status::Complete)
}
