//! ob1's send and receive requests.

use crate::Address;
use crate::error::Result;
use crate::layout::{BYTE, Field, INT, INT64, layout};
use crate::memory::Record;
use crate::model::{Elements, Envelope, LocalRank, Operation, OperationKind, Peer, Status, Waiter};
use crate::openmpi::build::Build;
use crate::openmpi::collective::step_of;
use crate::openmpi::communicator::CommunicatorTable;
use crate::openmpi::datatype::Datatype;
use crate::openmpi::query::Query;
use crate::openmpi::release::Series;
use crate::openmpi::request::{ANY_SOURCE, ANY_TAG, Completion, RequestState};

layout! {
    pub(super) struct PmlRequestLayout = "mca_pml_base_request_t", |build: Build| {
        [build.shape("ompi_request_t")?]
        transferred: Field<i32> = "req_pml_complete",
        freed: Field<i32> = "req_free_called",
        kind: Field<i32> = "req_type",
        communicator: Field<Address> = "req_comm",
        datatype: Field<Address> = "req_datatype",
        [build.shape("opal_convertor_t")?]
        buffer: Field<Address> = "req_addr",
        count: Field<usize> = "req_count",
        peer: Field<i32> = "req_peer",
        tag: Field<i32> = "req_tag",
        [build.pointer]
        sequence: Field<u64> = "req_sequence",
        ..[]
    }
}

layout! {
    pub(super) struct SendModeLayout = "mca_pml_base_send_request_t", |build: Build| {
        [PmlRequestLayout::resolve(build)?.whole.shape, build.pointer.times(2)]
        mode: Field<i32> = "req_send_mode",
        ..[]
    }
}

layout! {
    pub(super) struct SendLayout = "mca_pml_ob1_send_request_t", |build: Build| {
        [
            SendModeLayout::resolve(build)?.whole.shape,
            build.pointer,
            build.pointer.when(build.since(Series::V5_0))
        ]
        receiver: Field<u64> = "req_recv",
        ..[
            INT.times(2), BYTE, INT, build.pointer, INT.times(2),
            build.mutex, build.list, build.pointer
        ]
    }
}

layout! {
    pub(super) struct MatchedSizeLayout = "mca_pml_base_recv_request_t", |build: Build| {
        [PmlRequestLayout::resolve(build)?.whole.shape]
        bytes: Field<usize> = "req_bytes_packed",
        ..[]
    }
}

layout! {
    pub(super) struct ReceiveLayout = "mca_pml_ob1_recv_request_t", |build: Build| {
        [MatchedSizeLayout::resolve(build)?.whole.shape, INT64, INT.times(2)]
        received: Field<usize> = "req_bytes_received",
        ..[
            build.pointer.times(3), INT.times(2), BYTE.times(3),
            build.mutex, build.pointer.times(2)
        ]
    }
}

/// An operation, with the number that orders it.
pub(super) struct Posted {
    pub sequence: u64,
    pub operation: Operation,
}

/// Knows the communicators that requests may name, by position.
pub(super) trait Owners {
    fn owner(&self, request: &Record, handle: Address) -> Result<usize>;
    fn peer_count(&self, owner: usize) -> u32;
}

impl Owners for CommunicatorTable {
    fn owner(&self, request: &Record, handle: Address) -> Result<usize> {
        Self::owner(self, request, handle)
    }

    fn peer_count(&self, owner: usize) -> u32 {
        self.communicators[owner].peers().size()
    }
}

impl Query<'_> {
    /// Decodes a send that is in use, and finds its communicator's position.
    pub(super) fn send(
        &self,
        request: &Record,
        table: &impl Owners,
        marked: bool,
    ) -> Result<Option<(usize, Posted)>> {
        let ob1 = &self.layouts.ob1;
        let persistent = request.get(self.layouts.request.persistent);
        let transferred = request.get(ob1.request.transferred) != 0;
        // A buffered send outlives the wait for it, so its state does not say that it is over.
        let status = match self.request_state(request)? {
            RequestState::Free => return Ok(None),
            RequestState::Inactive if !persistent => return Ok(None),
            RequestState::Inactive if transferred => Status::Inactive,
            _ if transferred => Status::Complete,
            // The receiver's answer stays behind when a persistent send starts again.
            _ if !persistent && request.get(ob1.send.receiver) != 0 => Status::Matched,
            _ => Status::Pending,
        };
        let kind = match request.get(ob1.send_mode.mode) {
            0 => OperationKind::SynchronousSend,
            2 => OperationKind::BufferedSend,
            3 => OperationKind::ReadySend,
            1 | 4 => OperationKind::Send,
            _ => return Err(request.inconsistent("has an unknown send mode")),
        };
        request.ensure(request.get(ob1.request.peer) >= 0, "has no destination")?;
        self.posted(request, table, kind, status, marked).map(Some)
    }

    /// Decodes a receive or probe that is in use, and finds its communicator's position.
    pub(super) fn receive(
        &self,
        request: &Record,
        table: &impl Owners,
        marked: bool,
    ) -> Result<Option<(usize, Posted)>> {
        let ob1 = &self.layouts.ob1;
        let outcome = request.part(self.layouts.request.status);
        // Starting a receive resets its source, but not ob1's flag for a match.
        let source = outcome.get(self.layouts.status.source);
        let status = match self.request_state(request)? {
            RequestState::Inactive if request.get(self.layouts.request.persistent) => {
                Status::Inactive
            }
            RequestState::Free | RequestState::Inactive => return Ok(None),
            _ if self.completion(request) == Completion::Complete => Status::Complete,
            _ if source != ANY_SOURCE => Status::Matched,
            _ => Status::Pending,
        };
        let kind = match request.get(ob1.request.kind) {
            2 => OperationKind::Receive,
            4 => OperationKind::Probe,
            // MPI_Improbe keeps its request only if it has found a message.
            5 if status != Status::Complete => return Ok(None),
            5 | 6 => OperationKind::MatchedProbe,
            _ => return Err(request.inconsistent("is of an unknown kind")),
        };
        let (owner, mut posted) = self.posted(request, table, kind, status, marked)?;

        // A cancelled receive is complete, and has no source.
        if matches!(status, Status::Matched | Status::Complete) && source != ANY_SOURCE {
            let is_peer = (source as u32) < table.peer_count(owner);
            request.ensure(is_peer, "has matched a rank outside its communicator")?;
            let bytes = match status {
                Status::Complete => outcome.get(self.layouts.status.bytes),
                _ => request.get(ob1.matched_size.bytes),
            };
            let holds_data = kind == OperationKind::Receive;
            posted.operation.matched = Some(Envelope {
                source: LocalRank(source as u32),
                tag: outcome.get(self.layouts.status.tag),
                bytes: bytes as u64,
                bytes_received: if holds_data {
                    request.get(ob1.receive.received) as u64
                } else {
                    0
                },
            });
        }
        Ok(Some((owner, posted)))
    }

    fn posted(
        &self,
        request: &Record,
        table: &impl Owners,
        kind: OperationKind,
        status: Status,
        marked: bool,
    ) -> Result<(usize, Posted)> {
        let layout = &self.layouts.ob1.request;
        let owner = table.owner(request, request.get(layout.communicator))?;
        let peer = match request.get(layout.peer) {
            ANY_SOURCE => Peer::Any,
            rank if (rank as u32) < table.peer_count(owner) => Peer::Rank(LocalRank(rank as u32)),
            _ => return Err(request.inconsistent("names a rank outside its communicator")),
        };
        let tag = request.get(layout.tag);
        let detached = request.get(layout.freed) != 0;
        let mut operation = Operation {
            request: Some(request.address),
            persistent: request.get(self.layouts.request.persistent),
            detached,
            waiter: self.completion(request).waiter(marked || detached),
            internal: step_of(tag, self.layouts.release.series),
            ..Operation::new(kind, status, peer, (tag != ANY_TAG).then_some(tag))
        };
        if matches!(kind, OperationKind::Probe | OperationKind::MatchedProbe) {
            // Only a blocking probe is ever posted.
            if operation.waiter == Waiter::Unmarked {
                operation.waiter = Waiter::Call(request.address);
            }
        } else {
            operation.buffer = Some(request.get(layout.buffer));
            self.add_amount(&mut operation, request)?;
        }
        let sequence = request.get(layout.sequence);
        Ok((
            owner,
            Posted {
                sequence,
                operation,
            },
        ))
    }

    fn add_amount(&self, operation: &mut Operation, request: &Record) -> Result<()> {
        let layout = &self.layouts.ob1.request;
        let count = request.get(layout.count) as u64;
        // An empty send holds no reference to its datatype, which may be gone.
        if count == 0 && operation.kind != OperationKind::Receive {
            operation.bytes = Some(0);
            return Ok(());
        }
        let Datatype { name, size } = self.datatype(request.get(layout.datatype))?;
        operation.bytes = count
            .checked_mul(size)
            .filter(|&bytes| bytes <= i64::MAX as u64);
        operation.elements = Some(Elements {
            count,
            datatype: name,
        });
        request.ensure(operation.bytes.is_some(), "has an absurd size")
    }
}
