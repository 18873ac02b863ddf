//! Which of a rank's operations a blocked thread waits for.

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{
    AwaitedCollective, CollectiveStep, HiddenPurpose, Look, MpiCall, NonblockingCollective,
    Operation, OperationKind, Queue, RecordedCall, Recording, Returns, Status, Thread, Waiter,
    WorldRank,
};
use rustc_hash::FxHashMap;

use super::calls::Call;
use super::directory::{Directory, View};
use super::needs::{Collective, Need, SILENCE};
use super::recorded::{self, Turn};
use super::standing::Doubt;
use crate::describe::is_send;

/// What one blocked thread waits for.
#[derive(Clone, Debug)]
pub struct Wait<'a> {
    pub thread: &'a Thread,
    pub mode: Mode,
    /// Never empty.
    pub needs: Vec<Need<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// It needs all of them.
    All,
    /// It needs any of them.
    Any,
    /// It needs one of them, and the library does not say which.
    Ambiguous,
}

impl<'a> Wait<'a> {
    /// The needs to explain: where one is enough, only those that are held, if any are.
    pub fn likely(&self) -> impl Iterator<Item = &Need<'a>> {
        let narrow = self.mode != Mode::All && self.needs.iter().any(|need| need.held);
        self.needs.iter().filter(move |need| need.held || !narrow)
    }
}

type Found<'a> = (View<'a>, &'a Operation);

/// Everything unfinished in one rank.
pub struct Unfinished<'a, 'd> {
    directory: &'d Directory<'a>,
    rank: WorldRank,
    look: &'a Look,
    operations: Vec<Found<'a>>,
    collectives: Vec<(&'a NonblockingCollective, Need<'a>)>,
}

impl<'a, 'd> Unfinished<'a, 'd> {
    pub fn of(directory: &'d Directory<'a>, rank: WorldRank, look: &'a Look) -> Self {
        let (mut operations, mut collectives) = (Vec::new(), Vec::new());
        let recorded = recording(look).is_some_and(|recording| recording.supplies_queues);
        for &view in directory.views(rank).iter().filter(|_| !recorded) {
            let mut steps: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for operation in view.sends().iter().chain(view.receives()) {
                let undelivered =
                    operation.kind == OperationKind::BufferedSend && operation.detached;
                if matches!(operation.status, Status::Pending | Status::Matched) || undelivered {
                    operations.push((view, operation));
                    if operation.internal == Some(CollectiveStep::Other) {
                        steps.entry(operation.tag).or_default().push(operation);
                    }
                }
            }
            for started in &view.communicator.collectives {
                let steps = steps.remove(&Some(started.tag)).unwrap_or_default();
                collectives.push((started, Need::nonblocking(directory, view, started, &steps)));
            }
        }
        Self {
            directory,
            rank,
            look,
            operations,
            collectives,
        }
    }

    /// What the rank's non-blocking collectives need, whether or not a thread waits for them.
    pub fn into_background(self) -> Vec<Need<'a>> {
        self.collectives.into_iter().map(|(_, need)| need).collect()
    }

    /// What a thread in a blocking call waits for.
    pub fn wait(&self, thread: &'a Thread, call: &'a MpiCall) -> Result<Wait<'a>, Doubt<'a>> {
        let Some(recorded) = self.recorded_call(thread, call) else {
            return self.seen_wait(thread, call);
        };
        let from_record = || recorded::wait(self.directory, self.rank, thread, recorded);
        if recording(self.look).is_some_and(|recording| recording.supplies_queues) {
            return from_record();
        }
        // Some collectives leave no trace in the library's queues.
        let is_this =
            |awaited: &AwaitedCollective| awaited.collective.function == recorded.function;
        match self.seen_wait(thread, call) {
            Err(Doubt::Traceless) if recorded.collectives.iter().any(is_this) => from_record(),
            seen => seen,
        }
    }

    /// The recorder's account of a thread's call, if that may wait for other ranks.
    fn recorded_call(&self, thread: &Thread, call: &MpiCall) -> Option<&'a RecordedCall> {
        recording(self.look)?.calls.iter().find(|recorded| {
            recorded.returns != Returns::Unaided
                && self.is_waiter(thread, Waiter::Call(recorded.id))
                && call
                    .name
                    .as_ref()
                    .is_none_or(|name| name.trim_end_matches("_c") == recorded.function)
        })
    }

    /// The number and root of the blocking collective that a thread is in, if it was recorded.
    fn place(&self, thread: &Thread, call: &MpiCall) -> Option<Turn> {
        let awaited = self.recorded_call(thread, call)?.collectives.first()?;
        Some(Turn::of(
            self.directory.keeper(self.rank, awaited.ledger)?,
            &awaited.collective,
        ))
    }

    /// What the library's own queues show it to wait for.
    fn seen_wait(&self, thread: &'a Thread, call: &'a MpiCall) -> Result<Wait<'a>, Doubt<'a>> {
        let vouched = (self.recorded_call(thread, call)).is_some_and(|it| it.unmodelled.is_none());
        let marked = || self.needs(call, |waiter, _| self.is_waiter(thread, waiter));
        let (mode, needs) = match Call::named(call.name.as_deref()) {
            Call::Collective { needs_everyone } => {
                let collective = Collective {
                    function: call.name.as_deref(),
                    number: None,
                    needs_everyone,
                    place: self.place(thread, call),
                };
                (
                    Mode::All,
                    Vec::from_iter(self.collective(thread, call, collective)),
                )
            }
            Call::WaitAll => (Mode::All, marked()),
            Call::WaitAny => {
                let mut needs = marked();
                // The parts of `MPI_Isendrecv` bear no mark, and look like any other request.
                if !needs.is_empty() && !vouched {
                    needs.extend(self.needs(call, |waiter, found| {
                        let is_own = |(_, it): Found| it.persistent || it.detached;
                        !is_marked(waiter) && !found.is_some_and(is_own)
                    }));
                }
                (Mode::Any, needs)
            }
            Call::BufferDetach => {
                let buffered = |found: Found| found.1.kind == OperationKind::BufferedSend;
                (
                    Mode::All,
                    self.needs(call, |_, found| found.is_some_and(buffered)),
                )
            }
            kind @ (Call::Send | Call::Receive | Call::SendReceive | Call::Probe | Call::Wait) => {
                match marked() {
                    needs if needs.is_empty() => self.unmarked(call, kind),
                    needs => (Mode::All, needs),
                }
            }
            Call::Finalize | Call::Init => return Err(Doubt::Busy),
            _ => return Err(Doubt::Opaque),
        };
        if needs.is_empty() {
            return Err(Doubt::Traceless);
        }
        if !vouched && self.may_await_unlisted(call, &needs) {
            return Err(Doubt::Unlisted);
        }
        Ok(Wait {
            thread,
            mode,
            needs,
        })
    }

    /// The requests of files, windows and `MPI_Comm_idup` are on no queue, yet one of them could
    /// end a wait that does not need all that we see.
    fn may_await_unlisted(&self, call: &MpiCall, needs: &[Need]) -> bool {
        let waiters = self
            .operations
            .iter()
            .map(|(_, operation)| operation.waiter);
        let mut waiters = waiters.chain(self.collectives.iter().map(|(it, _)| it.waiter));
        let creating = (self.directory.state(self.rank)).is_some_and(|it| it.creating_communicator);
        let mut hidden =
            (self.directory.views(self.rank).iter()).flat_map(|it| it.communicator.hidden);
        let mut has_others =
            || hidden.any(|it| matches!(it.purpose, HiddenPurpose::File | HiddenPurpose::Window));
        match Call::named(call.name.as_deref()) {
            Call::WaitAny => creating || has_others(),
            Call::Wait => {
                let unmarked = waiters.any(|waiter| waiter == Waiter::Unmarked);
                unmarked && !needs.iter().any(|need| need.held) && has_others()
            }
            _ => false,
        }
    }

    /// A call's mark lies on its thread's stack, above that thread's stack pointer.
    fn is_waiter(&self, thread: &Thread, waiter: Waiter) -> bool {
        let Waiter::Call(mark) = waiter else {
            return false;
        };
        let callers = self.look.threads.iter().filter(|t| t.stack.call.is_some());
        let below = callers.filter(|caller| caller.stack_pointer.is_some_and(|at| at <= mark));
        let owner = below.max_by_key(|caller| caller.stack_pointer);
        owner.is_none_or(|owner| owner.id == thread.id)
    }

    /// The needs of the program's own operations and non-blocking collectives that `wanted` picks.
    fn needs(
        &self,
        call: &MpiCall,
        wanted: impl Fn(Waiter, Option<Found<'a>>) -> bool,
    ) -> Vec<Need<'a>> {
        let operations = (self.operations.iter())
            .filter(|&&found| !is_internal(found) && wanted(found.1.waiter, Some(found)))
            .map(|&(view, operation)| Need {
                held: is_marked(operation.waiter) || holds(call, operation.request),
                ..Need::operation(self.directory, view, operation)
            });
        let collectives = (self.collectives.iter())
            .filter(|(started, _)| wanted(started.waiter, None))
            .map(|(started, need)| Need {
                held: is_marked(started.waiter) || holds(call, Some(started.request)),
                ..need.clone()
            });
        operations.chain(collectives).collect()
    }

    /// The library does not mark a wait for one request, so take all that fit the call.
    fn unmarked(&self, call: &MpiCall, kind: Call) -> (Mode, Vec<Need<'a>>) {
        let mut needs = self.needs(call, |waiter, found| {
            waiter == Waiter::Unmarked
                && found.map_or(kind == Call::Wait, |found| fits(kind, found))
        });
        if matches!(kind, Call::Send | Call::SendReceive) {
            needs.extend(self.unseen_sends(false));
        }
        // The request of `MPI_Wait` may be of a kind that is on no queue, such as a file's.
        if kind == Call::Wait && !needs.iter().any(|need| need.held) {
            needs.iter_mut().for_each(distrust);
        }
        if kind == Call::SendReceive {
            // The registers point to the half that it waits for now, but it needs the other too.
            needs.iter_mut().for_each(|need| need.held = false);
        }
        let mode = match needs.len() {
            1 => Mode::All,
            _ => Mode::Ambiguous,
        };
        (mode, needs)
    }

    fn unseen_sends(&self, internal: bool) -> impl Iterator<Item = Need<'a>> {
        let messages = self.directory.unanswered(self.rank).iter();
        messages.filter_map(move |&(receiver, message)| {
            let view = self.directory.view(self.rank, receiver.id)?;
            let may_hide = matches!(view.communicator.sends, Queue::Partial(_));
            (may_hide && is_internal((view, message)) == internal)
                .then(|| Need::unseen_send(view, receiver, message))
        })
    }

    /// A blocking collective waits for some of the library's own operations.
    fn collective(
        &self,
        thread: &Thread,
        call: &MpiCall,
        collective: Collective<'a>,
    ) -> Option<Need<'a>> {
        let is_ours = |waiter| !is_marked(waiter) || self.is_waiter(thread, waiter);
        // These two exchange ordinary messages under a tag that the program chose.
        let uses_own_tag = matches!(
            collective.function,
            Some("MPI_Comm_create_group" | "MPI_Intercomm_create")
        );
        let steps = (self.operations.iter().copied())
            .filter(|&found| (uses_own_tag || is_step(found)) && is_ours(found.1.waiter));
        // How sure it is that a step is this call's, and not a non-blocking collective's.
        let certainty = |&(view, step): &Found| {
            let marked = self.is_waiter(thread, step.waiter) || holds(call, step.request);
            let blocking = step.internal.is_some_and(|s| s != CollectiveStep::Other);
            let state = self.directory.state(self.rank);
            let plausible = view.communicator.hidden.is_some()
                || state.is_some_and(|state| state.creating_communicator);
            (marked, blocking, plausible)
        };
        let surest = steps.clone().max_by_key(certainty);
        let mut needs: Vec<_> = steps
            .map(|(view, step)| Need::operation(self.directory, view, step))
            .chain(self.unseen_sends(true))
            .collect();
        if surest.is_none_or(|step| certainty(&step) == (false, false, false)) {
            needs.iter_mut().for_each(distrust);
        }
        let view = surest.map(|(view, _)| view).or(Some(needs.first()?.view))?;
        let view = self.directory.outermost(view);
        Some(Need {
            held: surest.is_some_and(|step| certainty(&step).0),
            ..Need::collective(view, collective, needs)
        })
    }
}

fn recording(look: &Look) -> Option<&Recording> {
    look.mpi.as_ref().ok()?.recording.as_ref()
}

fn distrust(need: &mut Need) {
    need.silence = need.silence.max(SILENCE);
}

fn is_marked(waiter: Waiter) -> bool {
    matches!(waiter, Waiter::Call(_))
}

fn holds(call: &MpiCall, request: Option<Address>) -> bool {
    request.is_some_and(|request| call.held_requests.contains(&request))
}

fn is_internal((view, operation): Found) -> bool {
    operation.internal.is_some() || view.communicator.hidden.is_some()
}

/// Collective I/O uses ordinary tags, and a window keeps a receive posted for its whole life.
fn is_step((view, operation): Found) -> bool {
    let purpose = view.communicator.hidden.map(|hidden| hidden.purpose);
    operation.internal.is_some() || purpose.is_some_and(|p| p != HiddenPurpose::Window)
}

/// Whether a call of this kind could be waiting for this operation.
fn fits(kind: Call, (view, operation): Found) -> bool {
    let own_send = || is_send(operation.kind) && !operation.persistent;
    // A blocking receive is the newest on its communicator, unless `MPI_Mrecv` resumed an old one.
    let own_receive = || {
        let mut posted = view.receives().iter().rev().filter(|other| {
            !is_internal((view, other)) && !other.persistent && other.kind == OperationKind::Receive
        });
        let newest = posted
            .next()
            .is_some_and(|new| std::ptr::eq(new, operation));
        !is_send(operation.kind) && (newest || operation.status == Status::Matched)
    };
    let is_probe = matches!(
        operation.kind,
        OperationKind::Probe | OperationKind::MatchedProbe
    );
    !operation.detached
        && match kind {
            Call::Send => own_send(),
            // Where receives are listed only in part, a blocking one is marked or else unseen.
            Call::Receive => matches!(view.communicator.receives, Queue::Exact(_)) && own_receive(),
            Call::SendReceive => own_send() || own_receive(),
            Call::Probe => is_probe,
            _ => !is_probe,
        }
}
