//! The calls in progress, and the queues that they and the outstanding requests make up.

use rustc_hash::FxHashMap;

use super::reader::Reader;
use super::scopes::Scopes;
use super::table::{self, Awaits, Kind, ObjectName, Request, Slot, Thread, Transfer};
use crate::Address;
use crate::error::Result;
use crate::model::{
    AwaitedCollective, Elements, LocalRank, NonblockingCollective, Operation, OperationKind, Peer,
    Queue, RecordedCall, Returns, Status, Waiter,
};

fn unfollowed(what: &str) -> Option<String> {
    Some(format!("the recorder cannot tell whom {what} waits for"))
}

/// What an unfollowed call acts on, to come after its name.
fn subject(transfer: &Transfer, scopes: &mut Scopes) -> Option<String> {
    let name = &scopes.get(transfer.scope)?.communicator.name;
    Some(match transfer.peer {
        ..0 => format!(" on {name}"),
        peer => format!(" on rank {peer} of {name}"),
    })
}

/// Whether the slot is part of the request in another.
pub(super) fn is_sending_half(slot: &Slot<Request>) -> bool {
    slot.value.flags & Request::SENDING_HALF != 0
}

impl Reader<'_> {
    /// Fills the scopes' queues, and describes the call of each thread that is inside MPI.
    pub fn calls_and_queues(
        &self,
        threads: &[Thread],
        requests: &[Slot<Request>],
        scopes: &mut Scopes,
    ) -> Result<Vec<RecordedCall>> {
        // Where requests share a handle, a wait ends the newest.
        let mut unclaimed: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        for (index, slot) in requests.iter().enumerate() {
            unclaimed.entry(slot.handle).or_default().push(index);
        }
        let mut waiters = vec![Waiter::Nobody; requests.len()];
        let (mut calls, mut blocking) = (Vec::new(), Vec::new());
        for thread in threads
            .iter()
            .filter(|thread| !thread.call.function.is_null())
        {
            let table::Call {
                function,
                frame,
                awaits,
                awaited,
                ..
            } = thread.call;
            let mut call = RecordedCall {
                function: self.function(function)?,
                id: frame,
                returns: match awaits {
                    Awaits::Nothing => Returns::Unaided,
                    Awaits::AnyRequest => Returns::AfterAny,
                    _ => Returns::AfterAll,
                },
                collectives: Vec::new(),
                unmodelled: None,
            };
            match awaits {
                Awaits::Nothing => {}
                Awaits::Unmodelled => {
                    let subjects = self.array::<Transfer>("a recorded call", awaited)?;
                    let subject = subjects.first().and_then(|it| subject(it, scopes));
                    call.unmodelled =
                        unfollowed(&(call.function.clone() + &subject.unwrap_or_default()));
                }
                Awaits::Transfers | Awaits::UncountedSend => {
                    let transfers = self.array::<Transfer>("a recorded call", awaited)?;
                    if awaits == Awaits::UncountedSend {
                        transfers.iter().for_each(|send| scopes.count_send(send));
                    }
                    blocking.extend(transfers.into_iter().map(|transfer| (transfer, frame)));
                }
                Awaits::Collective => {
                    let collective = self.record("a recorded call", awaited.address)?;
                    self.await_collective(&mut call, &collective, scopes)?;
                }
                Awaits::AllRequests | Awaits::AnyRequest => {
                    let mut handles = self.array::<u64>("a wait's requests", awaited)?;
                    handles.retain(|&handle| handle != self.registry.constants.request_null);
                    for handle in handles {
                        let slots = unclaimed.entry(handle).or_default();
                        let Some(index) = slots.pop() else {
                            call.unmodelled = unfollowed("a request that it did not see made");
                            continue;
                        };
                        waiters[index] = Waiter::Call(frame);
                        self.await_request(&mut call, &requests[index].value, scopes)?;
                        if let Some(half) = slots.pop_if(|&mut at| is_sending_half(&requests[at])) {
                            waiters[half] = Waiter::Call(frame);
                            // "Both of these, or another" is more than a call can be said to need.
                            if awaits == Awaits::AnyRequest {
                                call.unmodelled = unfollowed("an exchange among other requests");
                            }
                        }
                    }
                }
            }
            calls.push(call);
        }

        for (slot, waiter) in requests.iter().zip(waiters) {
            self.enqueue_request(slot, waiter, scopes)?;
        }
        for (transfer, frame) in blocking {
            self.enqueue(&transfer, scopes, |operation| {
                operation.waiter = Waiter::Call(frame)
            })?;
        }
        Ok(calls)
    }

    fn await_request(
        &self,
        call: &mut RecordedCall,
        request: &Request,
        scopes: &mut Scopes,
    ) -> Result<()> {
        match request.transfer.kind {
            _ if request.flags & Request::INACTIVE != 0 => {}
            _ if request.flags & Request::CANCELLING != 0 => {
                call.unmodelled = unfollowed("a request that is being cancelled");
            }
            Kind::Unmodelled | Kind::PersistentCollective | Kind::PartitionedSend => {
                call.unmodelled = unfollowed(&format!(
                    "a request from {}",
                    self.function(request.function)?
                ));
            }
            Kind::Collective => self.await_collective(call, &request.collective, scopes)?,
            _ => {}
        }
        Ok(())
    }

    fn await_collective(
        &self,
        call: &mut RecordedCall,
        record: &table::Collective,
        scopes: &mut Scopes,
    ) -> Result<()> {
        let collective = self.collective(record)?;
        match scopes.get(record.scope) {
            Some(scope) => call.collectives.push(AwaitedCollective {
                ledger: scope.serial,
                collective,
            }),
            None => call.unmodelled = unfollowed(&collective.function),
        }
        Ok(())
    }

    fn enqueue_request(
        &self,
        slot: &Slot<Request>,
        waiter: Waiter,
        scopes: &mut Scopes,
    ) -> Result<()> {
        let (request, handle, constants) =
            (&slot.value, Address(slot.handle), &self.registry.constants);
        if request.transfer.kind == Kind::Collective
            && let Some(scope) = scopes.get(request.transfer.scope)
        {
            let tag = request.collective.number as i32;
            scope.communicator.collectives.push(NonblockingCollective {
                request: handle,
                tag,
                waiter,
            });
        }
        if request.flags & (Request::CANCELLING | Request::INACTIVE) == Request::CANCELLING
            && let Some(scope) = scopes.get(request.transfer.scope)
            && let Some(ledger) = &mut scope.communicator.ledger
        {
            // Until a wait or test tells, it may or may not have taken or sent a message.
            let why = "a request on its communicator has been cancelled, and not yet waited for";
            ledger.unmodelled = Some(why.to_owned());
        }
        self.enqueue(&request.transfer, scopes, |operation| {
            (operation.request, operation.waiter) = (Some(handle), waiter);
            operation.persistent = request.flags & Request::PERSISTENT != 0;
            if request.flags & Request::INACTIVE != 0 {
                operation.status = Status::Inactive;
            } else if slot.handle & constants.finished_mask == constants.finished_value {
                operation.status = Status::Complete;
            }
        })
    }

    /// Lists a transfer, unless it is no send, receive or probe, or has no peer.
    fn enqueue(
        &self,
        transfer: &Transfer,
        scopes: &mut Scopes,
        amend: impl FnOnce(&mut Operation),
    ) -> Result<()> {
        let constants = &self.registry.constants;
        let (kind, is_send) = match transfer.kind {
            Kind::Send => (OperationKind::Send, true),
            Kind::SynchronousSend => (OperationKind::SynchronousSend, true),
            Kind::BufferedSend => (OperationKind::BufferedSend, true),
            Kind::ReadySend => (OperationKind::ReadySend, true),
            Kind::Receive => (OperationKind::Receive, false),
            Kind::Probe => (OperationKind::Probe, false),
            Kind::MatchedProbe => (OperationKind::MatchedProbe, false),
            Kind::Unmodelled
            | Kind::Collective
            | Kind::PersistentCollective
            | Kind::PartitionedSend => return Ok(()),
        };
        let Some(scope) = scopes
            .get(transfer.scope)
            .filter(|_| transfer.peer != constants.proc_null)
        else {
            return Ok(());
        };
        let communicator = &mut scope.communicator;
        let peer = match u32::try_from(transfer.peer) {
            Ok(rank) if rank < communicator.peers().size() => Peer::Rank(LocalRank(rank)),
            _ if transfer.peer == constants.any_source => Peer::Any,
            _ => Peer::Unknown,
        };
        let tag = (transfer.tag != constants.any_tag).then_some(transfer.tag as i32);
        let mut operation = Operation::new(kind, Status::Pending, peer, tag);
        if let Some(datatype) = transfer.datatype.non_null() {
            let datatype = match self.name::<{ size_of::<ObjectName>() / 8 }>(datatype)? {
                name if name.is_empty() => {
                    format!("datatype of {} bytes", transfer.element_size).into()
                }
                name => name,
            };
            operation.elements = Some(Elements {
                count: transfer.count,
                datatype,
            });
            operation.bytes = transfer.count.checked_mul(transfer.element_size);
            operation.buffer = Some(transfer.buffer);
        }
        amend(&mut operation);
        if let Queue::Exact(queue) = if is_send {
            &mut communicator.sends
        } else {
            &mut communicator.receives
        } {
            queue.push(operation);
        }
        Ok(())
    }
}
