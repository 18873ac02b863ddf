//! ob1's requests one at a time, for questions that must not cost a reading of all queues.

use super::operation::Owners;
use crate::Address;
use crate::error::Result;
use crate::memory::{Record, bounded};
use crate::model::Operation;
use crate::openmpi::query::Query;

/// The one communicator in question.
struct Lone {
    peers: u32,
}

impl Owners for Lone {
    fn owner(&self, _request: &Record, _handle: Address) -> Result<usize> {
        Ok(0)
    }

    fn peer_count(&self, _owner: usize) -> u32 {
        self.peers
    }
}

impl Query<'_> {
    /// The group that a communicator's point-to-point ranks refer to.
    pub fn peer_group(&self, communicator: &Record) -> Result<Record<'static>> {
        let group = communicator.get(self.layouts.communicator.remote_group);
        self.object(&self.layouts.group.whole, group)
    }

    fn lone(&self, communicator: &Record) -> Result<Lone> {
        let size = self.peer_group(communicator)?.get(self.layouts.group.size);
        let peers = bounded("a group", size)? as u32;
        Ok(Lone { peers })
    }

    /// Whether a request of this class is one of ob1's.
    pub fn is_ob1_request(&self, class: Address) -> Result<bool> {
        let ob1 = &self.layouts.ob1;
        Ok(self.is_a(class, &ob1.receive.whole)? || self.is_a(class, &ob1.send.whole)?)
    }

    /// The operation of one of ob1's requests, and its communicator, unless it is not in use.
    pub fn ob1_operation(&self, request: &Record) -> Result<Option<(Operation, Record<'static>)>> {
        let ob1 = &self.layouts.ob1;
        let sends = self.is_a(request.get(self.layouts.header.class), &ob1.send.whole)?;
        let layout = if sends {
            &ob1.send.whole
        } else {
            &ob1.receive.whole
        };
        let request = self.memory.record(layout, request.address)?;
        let communicator = request.get(ob1.request.communicator);
        let communicator = self.object(&self.layouts.communicator.whole, communicator)?;
        let (owner, marked) = (self.lone(&communicator)?, self.all_waits_are_marked()?);
        let posted = if sends {
            self.send(&request, &owner, marked)?
        } else {
            self.receive(&request, &owner, marked)?
        };
        Ok(posted.map(|(_, posted)| (posted.operation, communicator)))
    }

    /// The sends and receives of one communicator, in no order.
    pub fn ob1_operations_on(&self, communicator: &Record) -> Result<Vec<Operation>> {
        let ob1 = &self.layouts.ob1;
        let (owner, marked) = (self.lone(communicator)?, self.all_waits_are_marked()?);
        let ours = |it: &Record| it.get(ob1.request.communicator) == communicator.address;
        let mut found = Vec::new();
        let sends = self.request_pool(ob1.send_pool, &ob1.send.whole)?;
        self.scan(&sends, |request| {
            if ours(request) {
                found.extend(self.send(request, &owner, marked)?);
            }
            Ok(())
        })?;
        let receives = self.request_pool(ob1.receive_pool, &ob1.receive.whole)?;
        self.scan(&receives, |request| {
            if ours(request) {
                found.extend(self.receive(request, &owner, marked)?);
            }
            Ok(())
        })?;
        Ok(found.into_iter().map(|(_, it)| it.operation).collect())
    }
}
