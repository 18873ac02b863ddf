//! Every object that Open MPI keeps a list of.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Objects;
use crate::Address;
use crate::error::Result;
use crate::model::{
    Communicator, Detail, Gap, HandleKind, HandleKinds, Inventory, MpiState, Object, Queue,
    RequestDetail,
};

const SOME_DATATYPES: &str = "Open MPI keeps no list of datatypes, so these are only those that a \
    request uses or that have a Fortran handle";
const SOME_REQUESTS: &str = "Open MPI keeps no list of generalized, file, one-sided or finished \
    collective requests, so those appear only if they have a Fortran handle";
const HIDDEN_REQUESTS: &str = "Open MPI's own memory does not show all sends and receives\n\
    help: `mpiscope queues` lists them for a job that was started with `mpiscope run`";

impl Objects<'_> {
    /// A kind that cannot be read becomes a gap, so that it hides none of the others.
    pub fn inventory(&self, kinds: HandleKinds) -> Inventory {
        let in_queues = |kind| matches!(kind, HandleKind::Request | HandleKind::Datatype);
        let read_queues = || self.library.state_by(&self.query, self.phase);
        let state = kinds.iter().any(in_queues).then(read_queues);
        let mut inventory = Inventory::default();
        for kind in kinds.iter() {
            let mut gap = |reason: &str| {
                let reason = reason.to_owned();
                inventory.gaps.push(Gap { kind, reason });
            };
            let objects = match (kind, &state) {
                (HandleKind::Communicator, _) => self.all_communicators(),
                (HandleKind::Message, _) => self.all_messages(),
                (HandleKind::Datatype, Some(Ok(_))) => {
                    gap(SOME_DATATYPES);
                    self.listed_and(kind, self.query.datatypes.addresses())
                }
                (HandleKind::Request, Some(Ok(state))) => {
                    gap(SOME_REQUESTS);
                    if !state.communicators.iter().all(shows_all_requests) {
                        gap(HIDDEN_REQUESTS);
                    }
                    self.all_requests(state)
                }
                (_, Some(Err(error))) if in_queues(kind) => Err(error.clone()),
                _ => self.listed_and(kind, Vec::new()),
            };
            match objects {
                Ok(objects) => inventory.objects.extend(objects),
                Err(error) => gap(&format!("cannot list any {}: {error}", kind.name())),
            }
        }
        inventory
    }

    /// The objects in a kind's table, and then those of `more` that are not there.
    fn listed_and(&self, kind: HandleKind, mut more: Vec<Address>) -> Result<Vec<Object>> {
        let listed = self.listed(kind)?.into_iter().map(|(_, handle)| handle);
        let mut seen = FxHashSet::default();
        more.sort_unstable();
        let mut handles: Vec<_> = listed.chain(more).filter(|&it| seen.insert(it)).collect();
        if kind == HandleKind::Datatype {
            self.retain_derived(&mut handles)?;
        }
        let mut objects = Vec::new();
        for handle in handles {
            objects.extend(self.listed_object(kind, handle)?);
        }
        Ok(objects)
    }

    /// Unlike a handle that a person gives, one of the library's own must be readable.
    fn listed_object(&self, kind: HandleKind, handle: Address) -> Result<Option<Object>> {
        let object = self.object(kind, handle)?;
        if object.is_none() {
            self.query.memory.scalar::<u8>(kind.c_type(), handle)?;
        }
        Ok(object.filter(is_worth_listing))
    }

    fn all_communicators(&self) -> Result<Vec<Object>> {
        let table = self.communicators()?;
        let pairs = table.objects.iter().zip(&table.communicators);
        let objects = pairs.map(|(record, it)| self.communicator_object(record, it));
        objects.collect()
    }

    fn all_messages(&self) -> Result<Vec<Object>> {
        let (query, mut taken) = (&self.query, Vec::new());
        if let Some(pool) = query.pool(self.layouts.message_pool, &self.layouts.message.whole)? {
            query.scan(&pool, |message| {
                taken.extend(self.is_taken(message).then_some(message.address));
                Ok(())
            })?;
        }
        self.listed_and(HandleKind::Message, taken)
    }

    /// Sends and receives come from the queues, which cost far less than a read of each.
    fn all_requests(&self, state: &MpiState) -> Result<Vec<Object>> {
        let kind = HandleKind::Request;
        let visible = || (state.communicators.iter()).filter(|it| it.hidden.is_none());
        let mut requests: Vec<_> = visible().flat_map(requests_of).collect();
        let listed = self.listed(kind)?.into_iter();
        let mut unqueued: FxHashMap<_, _> = listed.map(|(at, it)| (it, at)).collect();
        for request in &mut requests {
            request.fortran = unqueued.remove(&request.handle).map(|index| index as i32);
        }
        let collectives = visible().flat_map(|it| &it.collectives);
        let mut others: Vec<_> = collectives.map(|it| it.request).collect();
        others.extend(unqueued.into_keys());
        others.sort_unstable();
        others.dedup();
        for handle in others {
            requests.extend(self.listed_object(kind, handle)?);
        }
        Ok(requests)
    }
}

fn is_worth_listing(object: &Object) -> bool {
    !object.predefined || object.detail == Detail::Info
}

fn shows_all_requests(communicator: &Communicator) -> bool {
    let queues = [&communicator.sends, &communicator.receives];
    queues.iter().all(|it| matches!(it, Queue::Exact(_)))
}

fn requests_of(communicator: &Communicator) -> impl Iterator<Item = Object> {
    let queues = [&communicator.sends, &communicator.receives].into_iter();
    let operations = queues.filter_map(Queue::operations).flatten();
    operations.filter_map(move |operation| {
        let handle = operation.program_request()?;
        let peer = (operation.peer_rank()).and_then(|rank| communicator.peers().member(rank));
        let detail = RequestDetail::of(operation.clone(), communicator.into(), peer);
        Some(Object::new(handle, Detail::Request(Box::new(detail))))
    })
}
