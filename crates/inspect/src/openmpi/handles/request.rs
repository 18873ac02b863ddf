//! Requests, matched messages and statuses.

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, layout};
use crate::memory::Record;
use crate::model::{
    Callback, Detail, HandleKind, LocalRank, Member, MessageDetail, Object, Operation,
    RequestDetail, RequestPurpose, Status, StatusDetail, StatusValue,
};
use crate::openmpi::build::Build;
use crate::openmpi::request::{ANY_SOURCE, ANY_TAG, Completion, RequestState};

const PROC_NULL: i32 = -2;
const FORTRAN_MESSAGE_NO_PROC: i32 = 1;

layout! {
    pub(super) struct GeneralizedLayout = "ompi_grequest_t", |build: Build| {
        [build.shape("ompi_request_t")?]
        query: Field<Address> = "greq_query",
        ..
    }
}

layout! {
    pub(super) struct MessageLayout = "ompi_message_t", |build: Build| {
        [build.pool_item]
        fortran: Field<i32> = "m_f_to_c_index",
        communicator: Field<Address> = "comm",
        probe: Field<Address> = "req_ptr",
        source: Field<i32> = "peer",
        bytes: Field<usize> = "count",
        ..[]
    }
}

impl Objects<'_> {
    /// `None` for one that the program has finished with.
    pub(super) fn request(&self, record: &Record) -> Result<Option<Object>> {
        let (query, layout) = (&self.query, &self.query.layouts.request);
        let persistent = record.get(layout.persistent);
        let status = match query.request_state(record)? {
            RequestState::Inactive if persistent => Status::Inactive,
            RequestState::Free | RequestState::Inactive => return Ok(None),
            _ if query.completion(record) == Completion::Complete => Status::Complete,
            _ => Status::Pending,
        };
        let mut detail = if query.is_ob1_request(record.get(query.layouts.header.class))? {
            let found = query.ob1_operation(record)?;
            let Some((operation, on)) = found.filter(|(it, _)| it.program_request().is_some())
            else {
                return Ok(None);
            };
            let peer = self.peer(&on, operation.peer_rank())?;
            RequestDetail::of(operation, self.reference_to(&on)?, peer)
        } else {
            self.other_request(record, status)?
        };
        let outcome = record.part(layout.status);
        detail.persistent = persistent;
        detail.cancelled =
            status == Status::Complete && outcome.get(query.layouts.status.cancelled) != 0;
        Ok(Some(Object {
            // Every operation that is over at once shares one request.
            predefined: detail.purpose == RequestPurpose::Immediate && !persistent,
            ..Object::new(record.address, Detail::Request(Box::new(detail)))
        }))
    }

    fn other_request(&self, record: &Record, status: Status) -> Result<RequestDetail> {
        let (query, layout) = (&self.query, &self.query.layouts.request);
        let purpose = match record.get(layout.purpose) {
            0 => RequestPurpose::PointToPoint,
            1 => RequestPurpose::File,
            2 => RequestPurpose::Generalized,
            3 => RequestPurpose::OneSided,
            4 => RequestPurpose::Collective,
            5 | 6 => RequestPurpose::Immediate,
            7 => RequestPurpose::Compound,
            8 => RequestPurpose::Partitioned,
            _ => return Err(record.inconsistent("is of an unknown kind")),
        };
        let mut detail = RequestDetail::new(purpose, status);
        match purpose {
            // Other kinds leave a placeholder in this member, or a value from an earlier use.
            RequestPurpose::Collective => {
                let of = &query.layouts.communicator.whole;
                let on = self.candidate(of, of, record.get(layout.communicator))?;
                detail.communicator = on.map(|on| self.reference_to(&on)).transpose()?;
            }
            RequestPurpose::Generalized => {
                let layout = &self.layouts.generalized;
                let request = query.object(&layout.whole, record.address)?;
                detail.callback = Callback::at(request.get(layout.query));
            }
            _ => {}
        }
        Ok(detail)
    }

    fn peer(&self, communicator: &Record, rank: Option<LocalRank>) -> Result<Option<Member>> {
        let Some(rank) = rank else { return Ok(None) };
        let group = self.query.peer_group(communicator)?;
        self.query.group_member(&group, rank)
    }

    /// Whether [`Self::requests_on`] has an answer.
    pub fn lists_requests(&self) -> Result<bool> {
        self.query.uses_ob1()
    }

    pub(super) fn requests_on(&self, communicator: &Record) -> Result<Option<Vec<Address>>> {
        if !self.lists_requests()? {
            return Ok(None);
        }
        let operations = self.query.ob1_operations_on(communicator)?;
        let started = operations.iter().filter(|it| it.status != Status::Inactive);
        let mut requests: Vec<_> = started.filter_map(Operation::program_request).collect();
        let owner = self.query.layouts.request.communicator;
        let collectives = self.query.active_collectives()?.into_iter();
        let collectives = collectives.filter(|it| it.get(owner) == communicator.address);
        requests.extend(collectives.map(|request| request.address));
        Ok(Some(requests))
    }

    /// `None` for one that has been received, or whose probe has yet to match.
    pub(super) fn message(&self, record: &Record) -> Result<Option<Object>> {
        let layout = &self.layouts.message;
        let mut detail = MessageDetail {
            communicator: None,
            source: None,
            world_source: None,
            tag: None,
            bytes: 0,
        };
        if record.get(layout.fortran) == FORTRAN_MESSAGE_NO_PROC {
            return Ok(Some(Object {
                name: "MPI_MESSAGE_NO_PROC".to_owned(),
                predefined: true,
                ..Object::new(record.address, Detail::Message(detail))
            }));
        }
        if !self.is_taken(record) || record.get(layout.communicator).is_null() {
            return Ok(None);
        }
        if self.query.uses_ob1()? {
            // A blocked probe has taken a message, but left the last one's members in it.
            let of = &self.query.layouts.request.whole;
            let probe = self.candidate(of, of, record.get(layout.probe))?;
            let Some(probe) = probe.filter(|probe| self.holds_message(probe)) else {
                return Ok(None);
            };
            let outcome = probe.part(self.query.layouts.request.status);
            detail.tag = Some(outcome.get(self.query.layouts.status.tag));
        }
        let of = &self.query.layouts.communicator.whole;
        let on = self.query.object(of, record.get(layout.communicator))?;
        detail.communicator = Some(self.reference_to(&on)?);
        detail.source = record.get(layout.source).try_into().ok().map(LocalRank);
        detail.world_source = self.peer(&on, detail.source)?.and_then(Member::world_rank);
        detail.bytes = record.get(layout.bytes) as u64;
        Ok(Some(Object::new(record.address, Detail::Message(detail))))
    }

    /// Whether a pooled object is in use. Taking one clears its link to the next free one.
    pub(super) fn is_taken(&self, item: &Record) -> bool {
        self.query.links(item).next.is_null()
    }

    fn holds_message(&self, probe: &Record) -> bool {
        self.query.request_state(probe) == Ok(RequestState::Active)
            && self.query.completion(probe) == Completion::Complete
    }

    pub(super) fn status_at(&self, address: Address) -> Option<Object> {
        if address.is_null() {
            return Some(Object::null(address, HandleKind::Status));
        }
        let layout = &self.query.layouts.status.whole;
        let record = self.query.memory.record(layout, address).ok()?;
        Some(self.status(&record))
    }

    /// Decodes a status that the debugger holds a copy of, if it has the size of one.
    pub fn status_in(&self, address: Address, bytes: &[u8]) -> Option<Object> {
        let layout = &self.query.layouts.status.whole;
        let record = self.query.memory.copy(layout.name, address, bytes);
        (bytes.len() == layout.shape.size).then(|| self.status(&record))
    }

    fn status(&self, record: &Record) -> Object {
        let layout = &self.query.layouts.status;
        let detail = StatusDetail {
            source: match record.get(layout.source) {
                ANY_SOURCE => StatusValue::Any,
                PROC_NULL => StatusValue::ProcNull,
                rank => StatusValue::Number(rank),
            },
            tag: match record.get(layout.tag) {
                ANY_TAG => StatusValue::Any,
                tag => StatusValue::Number(tag),
            },
            error: record.get(layout.error),
            bytes: record.get(layout.bytes) as u64,
            cancelled: record.get(layout.cancelled) != 0,
        };
        Object::new(record.address, Detail::Status(detail))
    }
}
