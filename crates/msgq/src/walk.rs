//! Where the debugger has got to in one process.

use std::ffi::c_int;

use mpiscope_abi::plugin::{Misuse, Process};
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::{
    CollectiveStep, Communicator, HiddenPurpose, Operation, Queue, Status, WorldRank,
};
use mpiscope_inspect::{Inspector, Target};

use crate::convert;
use crate::error::Error;

pub struct Walk {
    process: Process,
    inspector: Option<Inspector>,
    cursor: Option<Cursor>,
    /// What the debugger's log was last told that the queues lack.
    limitation: Option<String>,
}

struct Cursor {
    /// The program's communicators, and then those that the library made for itself.
    communicators: Vec<Communicator>,
    shown: usize,
    current: usize,
    /// The queue being listed, and the position of its next operation.
    queue: Option<(mqs_op_class, usize)>,
}

impl Walk {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            inspector: None,
            cursor: None,
            limitation: None,
        }
    }

    /// Finds the MPI library and its layouts.
    pub fn prepare(&mut self) -> Result<(), Error> {
        self.inspector = Some(self.take_inspector()?);
        Ok(())
    }

    fn take_inspector(&mut self) -> Result<Inspector, Error> {
        Ok(self
            .inspector
            .take()
            .map_or_else(|| Inspector::new(&self.process), Ok)?)
    }

    /// After a failure the symbols are looked up afresh, in case a library has come or gone.
    fn read<T>(
        &mut self,
        ask: fn(&Inspector, &dyn Target) -> Result<T, mpiscope_inspect::Error>,
    ) -> Result<T, Error> {
        let inspector = self.take_inspector()?;
        let answer = ask(&inspector, &self.process)?;
        self.inspector = Some(inspector);
        Ok(answer)
    }

    pub fn world_rank(&mut self) -> Result<Option<WorldRank>, Error> {
        self.read(Inspector::world_rank)
    }

    pub fn forget(&mut self) {
        self.cursor = None;
    }

    pub fn begin(&mut self) -> Result<(), Error> {
        self.forget();
        let state = self.read(Inspector::state)?;
        // The interface's own answer, `mqs_no_information`, has no room for a remedy.
        let told = std::mem::replace(&mut self.limitation, state.limitation);
        if let Some(limitation) = self.limitation.as_ref().filter(|_| told != self.limitation) {
            crate::DEBUGGER.get()?.print(&format!("{limitation}\n"));
        }
        state.phase.require_objects()?;
        let mut communicators = state.communicators;
        communicators.sort_by_key(|communicator| communicator.hidden.is_some());
        self.cursor = Some(Cursor {
            shown: communicators.partition_point(|communicator| communicator.hidden.is_none()),
            communicators,
            current: 0,
            queue: None,
        });
        self.communicator().map(drop)
    }

    fn cursor(&mut self) -> Result<&mut Cursor, Misuse> {
        self.cursor
            .as_mut()
            .ok_or(Misuse::TooEarly("mqs_setup_communicator_iterator"))
    }

    pub fn communicator(&mut self) -> Result<&Communicator, Error> {
        self.cursor()?.communicator()
    }

    pub fn next_communicator(&mut self) -> Result<(), Error> {
        let cursor = self.cursor()?;
        cursor.current += 1;
        cursor.queue = None;
        cursor.communicator().map(drop)
    }

    pub fn begin_queue(&mut self, op_class: c_int) -> Result<(), Error> {
        let cursor = self.cursor()?;
        cursor.queue = None;
        let class = op_class as mqs_op_class;
        let queue = queue_of(cursor.communicator()?, class)?;
        let listed = queue.operations().unwrap_or_default();
        // The interface cannot say "perhaps more", and an empty list would say "none".
        if !matches!(queue, Queue::Exact(_)) && !listed.iter().any(Operation::is_queued_by_program)
        {
            return Err(Error::NoInformation);
        }
        cursor.queue = Some((class, 0));
        Ok(())
    }

    pub fn next_operation(&mut self) -> Result<mqs_pending_operation, Error> {
        let cursor = self.cursor()?;
        let (class, next) = cursor
            .queue
            .ok_or(Misuse::TooEarly("mqs_setup_operation_iterator"))?;
        let communicator = cursor.communicator()?;
        let queue = queue_of(communicator, class)?;
        let rest = &queue.operations().unwrap_or_default()[next..];
        let skipped = rest
            .iter()
            .position(Operation::is_queued_by_program)
            .ok_or(Error::EndOfList)?;
        let operation = convert::operation(&rest[skipped], communicator.peers(), queue, class);
        cursor.queue = Some((class, next + skipped + 1));
        Ok(operation)
    }

    /// Whether this process has a message of `step` under way for the current communicator.
    pub fn shows_step(&mut self, step: CollectiveStep) -> Result<bool, Error> {
        let cursor = self.cursor()?;
        let current = cursor.communicator()?;
        let serves_it = |helper: &&Communicator| {
            helper.hidden.is_some_and(|hidden| {
                let for_collectives =
                    [HiddenPurpose::Collectives, HiddenPurpose::Intercommunicator];
                hidden.parent == Some(current.handle) && for_collectives.contains(&hidden.purpose)
            })
        };
        let helpers = cursor.communicators[cursor.shown..]
            .iter()
            .filter(serves_it);
        let queues = helpers
            .chain([current])
            .flat_map(|it| [&it.sends, &it.receives]);
        let mut operations = queues.filter_map(Queue::operations).flatten();
        Ok(operations.any(|it| it.internal == Some(step) && it.status != Status::Inactive))
    }
}

impl Cursor {
    fn communicator(&self) -> Result<&Communicator, Error> {
        self.communicators[..self.shown]
            .get(self.current)
            .ok_or(Error::EndOfList)
    }
}

#[expect(non_upper_case_globals, reason = "the interface's own names")]
fn queue_of(communicator: &Communicator, class: mqs_op_class) -> Result<&Queue, Error> {
    match class {
        mqs_pending_sends => Ok(&communicator.sends),
        mqs_pending_receives => Ok(&communicator.receives),
        mqs_unexpected_messages => Ok(&communicator.unexpected),
        _ => Err(Error::NoSuchQueue(class as c_int)),
    }
}
