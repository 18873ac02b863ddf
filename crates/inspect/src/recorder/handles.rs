//! The communicators, windows and requests behind handles, where the library cannot be read.

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::is_sending_half;
use super::reader::Reader;
use super::table::{Constants, Kind, Request, Slot};
use super::{Recorder, phase};
use crate::error::Result;
use crate::memory::Memory;
use crate::model::{
    Communicator, CommunicatorDetail, CommunicatorRef, Dependents, Detail, Gap, HandleKind,
    HandleKinds, HiddenPurpose, Inventory, Object, Operation, Queue, RequestDetail, RequestPurpose,
    Status, WindowDetail,
};
use crate::{Address, Error};

const KINDS: [HandleKind; 3] = [
    HandleKind::Communicator,
    HandleKind::Window,
    HandleKind::Request,
];

/// Everything that the recorder can say about handles, at one stop.
pub(crate) struct Objects {
    constants: Constants,
    /// In the order of their kinds, and then of their making.
    objects: Vec<Object>,
    /// Each open file, after its communicator.
    files: Vec<(Address, Address)>,
}

impl Recorder {
    /// Some predefined handles by name, once the recorder has seen a call.
    pub fn constants(&self, memory: Memory) -> Vec<(HandleKind, &'static str, Address)> {
        let Ok(Some(reader)) = Reader::open(memory, self.0) else {
            return Vec::new();
        };
        let constants = reader.registry.constants;
        vec![
            (
                HandleKind::Communicator,
                "MPI_COMM_WORLD",
                Address(constants.comm_world),
            ),
            (
                HandleKind::Communicator,
                "MPI_COMM_SELF",
                Address(constants.comm_self),
            ),
            (
                HandleKind::Communicator,
                "MPI_COMM_NULL",
                Address(constants.comm_null),
            ),
            (
                HandleKind::Request,
                "MPI_REQUEST_NULL",
                Address(constants.request_null),
            ),
        ]
    }

    pub fn handles(&self, memory: Memory) -> Result<Objects> {
        let reader = Reader::open(memory, self.0)?.ok_or(Error::NotInitialized)?;
        phase(reader.registry.phase).require_objects()?;
        let (requests, mut scopes) = (reader.requests()?, reader.scopes()?);
        reader.calls_and_queues(&reader.threads()?, &requests, &mut scopes)?;
        let mut handles = Objects {
            constants: reader.registry.constants,
            objects: Vec::new(),
            files: Vec::new(),
        };

        let mut references = FxHashMap::default();
        for entry in scopes.iter().filter(|entry| !entry.freed) {
            let it = &entry.communicator;
            let parent = it
                .hidden
                .and_then(|hidden| hidden.parent)
                .unwrap_or_default();
            let detail = match it.hidden.map(|hidden| hidden.purpose) {
                None => {
                    references.insert(it.handle, CommunicatorRef::from(it));
                    Detail::Communicator(CommunicatorDetail::from(it))
                }
                Some(HiddenPurpose::Window) => Detail::Window(WindowDetail {
                    constructor: entry.maker.clone().unwrap_or_default(),
                    group: it.group.clone(),
                    communicator: references.get(&parent).cloned(),
                }),
                Some(_) => {
                    handles.files.push((parent, it.handle));
                    continue;
                }
            };
            let predefined = entry.maker.is_none() && it.named;
            let name = if it.named {
                it.name.clone()
            } else {
                String::new()
            };
            handles.add(Object {
                name,
                predefined,
                ..Object::new(it.handle, detail)
            });
        }
        let exchanges = requests.iter().filter(|slot| is_exchange(&slot.value));
        let exchanges: FxHashSet<_> = exchanges.map(|slot| Some(Address(slot.handle))).collect();
        for it in scopes.iter().map(|entry| &entry.communicator) {
            let queues = [&it.sends, &it.receives]
                .into_iter()
                .filter_map(Queue::operations);
            for operation in queues
                .flatten()
                .filter(|it| !exchanges.contains(&it.request))
            {
                handles.add_transfer(it, operation);
            }
        }
        for slot in &requests {
            let scope = scopes
                .get(slot.value.transfer.scope)
                .map(|entry| &entry.communicator);
            if let Some(detail) = other_request(&reader, slot, scope)? {
                handles.add(Object::new(
                    Address(slot.handle),
                    Detail::Request(Box::new(detail)),
                ));
            }
        }
        handles.objects.sort_by_key(Object::kind);
        Ok(handles)
    }
}

fn is_exchange(request: &Request) -> bool {
    request.flags & Request::NO_STATUS != 0
}

/// A request that is not just one entry of a queue.
fn other_request(
    reader: &Reader,
    slot: &Slot<Request>,
    scope: Option<&Communicator>,
) -> Result<Option<RequestDetail>> {
    let request = &slot.value;
    let purpose = match request.transfer.kind {
        _ if is_sending_half(slot) => return Ok(None),
        _ if is_exchange(request) => RequestPurpose::Compound,
        Kind::Collective
        | Kind::Unmodelled
        | Kind::PersistentCollective
        | Kind::PartitionedSend => match &*reader.function(request.function)? {
            name if name.starts_with("MPI_File_") => RequestPurpose::File,
            "MPI_Rput" | "MPI_Rget" | "MPI_Raccumulate" | "MPI_Rget_accumulate" => {
                RequestPurpose::OneSided
            }
            "MPI_Grequest_start" => RequestPurpose::Generalized,
            "MPI_Psend_init" | "MPI_Precv_init" => RequestPurpose::Partitioned,
            "MPI_Imrecv" => RequestPurpose::PointToPoint,
            name if name.contains("_idup") || name.contains("flush") => RequestPurpose::Compound,
            _ => RequestPurpose::Collective,
        },
        _ if request.transfer.peer == reader.registry.constants.proc_null => {
            RequestPurpose::Immediate
        }
        _ => return Ok(None),
    };
    let status = match purpose {
        _ if request.flags & Request::INACTIVE != 0 => Status::Inactive,
        RequestPurpose::Immediate => Status::Complete,
        _ => Status::Pending,
    };
    Ok(Some(RequestDetail {
        persistent: request.flags & Request::PERSISTENT != 0,
        communicator: scope
            .filter(|scope| scope.hidden.is_none())
            .map(CommunicatorRef::from),
        ..RequestDetail::new(purpose, status)
    }))
}

impl Objects {
    /// The size of a C handle. Only MPICH's predefined handles lie this high in 32 bits.
    pub fn handle_size(&self) -> usize {
        if self.constants.comm_world == 0x4400_0000 {
            4
        } else {
            8
        }
    }

    /// Where handles are `int`s, Fortran has the same ones.
    fn fortran(&self, handle: Address) -> Option<i32> {
        (self.handle_size() == 4).then_some(handle.0 as i32)
    }

    fn add(&mut self, object: Object) {
        let fortran = self.fortran(object.handle);
        self.objects.push(Object { fortran, ..object });
    }

    fn add_transfer(&mut self, communicator: &Communicator, operation: &Operation) {
        if let Some(handle) = operation.request {
            let peer = operation
                .peer_rank()
                .and_then(|rank| communicator.peers().member(rank));
            let detail = RequestDetail::of(operation.clone(), communicator.into(), peer);
            self.add(Object::new(handle, Detail::Request(Box::new(detail))));
        }
    }

    pub fn object(&self, kind: HandleKind, mut handle: Address) -> Result<Option<Object>> {
        if !KINDS.contains(&kind) {
            return Err(Error::NotRecorded(kind.c_type()));
        }
        if self.handle_size() == 4 {
            // A debugger may have extended the sign of the `int`.
            handle.0 &= u64::from(u32::MAX);
        }
        let nulls = [
            (HandleKind::Communicator, self.constants.comm_null),
            (HandleKind::Request, self.constants.request_null),
        ];
        if nulls.contains(&(kind, handle.0)) {
            return Ok(Some(Object {
                fortran: self.fortran(handle),
                ..Object::null(handle, kind)
            }));
        }
        let mut found = self
            .objects
            .iter()
            .filter(|object| (object.kind(), object.handle) == (kind, handle));
        Ok(match (found.next(), found.next()) {
            // Requests that finish at once share a handle, which then stands for none in particular.
            (Some(first), Some(_)) => {
                let detail = RequestDetail::new(RequestPurpose::Immediate, Status::Complete);
                Some(Object {
                    detail: Detail::Request(Box::new(detail)),
                    ..first.clone()
                })
            }
            (only, _) => only.cloned(),
        })
    }

    /// The C handle for a Fortran one.
    pub fn slot(&self, fortran: i32) -> Result<Option<Address>> {
        match self.handle_size() {
            4 => Ok(Some(Address(fortran.cast_unsigned().into()))),
            _ => Err(Error::NotRecorded("Fortran")),
        }
    }

    pub fn dependents(&self, object: &Object) -> Dependents {
        let is_this =
            |it: &Option<CommunicatorRef>| it.as_ref().is_some_and(|it| it.handle == object.handle);
        let those = |wanted: &dyn Fn(&Detail) -> bool| {
            let found = self.objects.iter().filter(|other| wanted(&other.detail));
            Some(found.map(|other| other.handle).collect())
        };
        if !matches!(object.detail, Detail::Communicator(_)) {
            return Dependents::default();
        }
        let files = self
            .files
            .iter()
            .filter(|(parent, _)| *parent == object.handle);
        Dependents {
            requests: those(
                &|detail| matches!(detail, Detail::Request(it) if it.status != Status::Inactive && is_this(&it.communicator)),
            ),
            windows: those(
                &|detail| matches!(detail, Detail::Window(it) if is_this(&it.communicator)),
            ),
            files: Some(files.map(|(_, file)| *file).collect()),
            users: None,
        }
    }

    pub fn inventory(&self, kinds: HandleKinds) -> Inventory {
        let gap = |kind| Gap {
            kind,
            reason: "the recorder describes only communicators, windows and requests".to_owned(),
        };
        let unlisted = kinds
            .iter()
            .filter(|kind| !KINDS.contains(kind) && *kind != HandleKind::Status);
        let objects = self
            .objects
            .iter()
            .filter(|object| kinds.contains(object.kind()));
        Inventory {
            objects: objects.cloned().collect(),
            gaps: unlisted.map(gap).collect(),
        }
    }
}
