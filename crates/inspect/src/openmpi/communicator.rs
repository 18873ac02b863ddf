//! Communicators, without their queues.

use rustc_hash::FxHashMap;

use super::build::Build;
use super::query::Query;
use super::release::Series;
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{BYTE, Field, INT, INT64, Part, Type};
use crate::memory::Record;
use crate::model::{Communicator, ContextId, LocalRank, Queue};

pub(super) const INTER: u32 = 0x1;
const NAME_IS_SET: u32 = 0x2;
/// From 5.0: every member has it in the same slot.
const GLOBAL_INDEX: u32 = 0x10000;

/// The slot of `MPI_COMM_NULL`, which also fills the two before it when there is no world.
pub(super) const NULL_SLOT: u32 = 2;
/// From 5.0.4, what a slot holds while a new communicator's members agree on it.
const RESERVED: Address = Address(1);

pub(super) struct CommunicatorLayout {
    name: Name,
    pub index: Field<u32>,
    /// From 5.0.
    extended_id: Option<Part>,
    pub rank: Field<i32>,
    pub flags: Field<u32>,
    pub assertions: Field<u32>,
    pub local_group: Field<Address>,
    pub remote_group: Field<Address>,
    pub local_communicator: Field<Address>,
    pub attributes: Field<Address>,
    pub topology: Field<Address>,
    pub fortran: Field<i32>,
    pub errhandler: Field<Address>,
    pub matching: Field<Address>,
    pub whole: Type,
}

enum Name {
    Inline(Part),
    /// From 5.0: a pointer to at most this many bytes.
    Pointer(Field<Address>, usize),
}

impl CommunicatorLayout {
    pub fn resolve(build: &Build) -> Result<Self> {
        if !build.since(Series::V5_0) {
            return Self::before_5_0(build);
        }
        // The four forms differ in size, so at most one fits.
        let mut rarer = [(true, false), (false, false), (false, true)].into_iter();
        Self::from_5_0(build, true, true).or_else(|of_the_usual_form| {
            let found = rarer.find_map(|form| Self::from_5_0(build, form.0, form.1).ok());
            found.ok_or(of_the_usual_form)
        })
    }

    fn before_5_0(build: &Build) -> Result<Self> {
        let pointer = build.pointer;
        let mut c = build.placer("ompi_communicator_t")?;
        c.skip(&[build.shape("opal_infosubscriber_t")?, build.mutex]);
        Ok(Self {
            name: Name::Inline(c.part("c_name", build.name)?),
            index: c.field("c_contextid")?,
            extended_id: None,
            rank: c.field("c_my_rank")?,
            flags: c.field("c_flags")?,
            assertions: c.field("c_assertions")?,
            local_group: c.skip(&[INT.times(2)]).field("c_local_group")?,
            remote_group: c.field("c_remote_group")?,
            local_communicator: c.field("c_local_comm")?,
            attributes: c.field("c_keyhash")?,
            topology: c.skip(&[INT]).field("c_topo")?,
            fortran: c.field("c_f_to_c_index")?,
            errhandler: c.skip(&[pointer]).field("error_handler")?,
            matching: c.skip(&[INT]).field("c_pml_comm")?,
            whole: c
                .skip(&[pointer, INT.when(build.since(Series::V4_1))])
                .end()?,
        })
    }

    /// Fault tolerance is a configure option. The vector of indices came in 5.0.7.
    fn from_5_0(build: &Build, fault_tolerant: bool, index_vector: bool) -> Result<Self> {
        let pointer = build.pointer;
        let mut c = build.placer("ompi_communicator_t")?;
        c.skip(&[build.shape("opal_infosubscriber_t")?, build.mutex]);
        let optional = [INT.when(fault_tolerant), pointer.when(index_vector)];
        let recovery = [pointer, INT.times(2), BYTE.times(3)].map(|it| it.when(fault_tolerant));
        Ok(Self {
            name: Name::Pointer(c.field("c_name")?, build.name.size),
            extended_id: Some(c.part("c_contextid", INT64.times(2))?),
            index: c.skip(&[INT64.times(4)]).field("c_index")?,
            rank: c.field("c_my_rank")?,
            flags: c.field("c_flags")?,
            assertions: c.field("c_assertions")?,
            fortran: c
                .skip(&optional)
                .skip(&[INT.times(2)])
                .field("c_f_to_c_index")?,
            local_group: c.field("c_local_group")?,
            remote_group: c.field("c_remote_group")?,
            local_communicator: c.field("c_local_comm")?,
            attributes: c.field("c_keyhash")?,
            topology: c.field("c_topo")?,
            errhandler: c.skip(&[pointer]).field("error_handler")?,
            matching: c.skip(&[INT]).field("c_pml_comm")?,
            whole: c.skip(&[pointer.times(3)]).skip(&recovery).end()?,
        })
    }
}

/// The process's communicators, to which later steps add what they find.
pub(super) struct CommunicatorTable {
    pub communicators: Vec<Communicator>,
    /// The object behind each communicator, in the same order.
    pub objects: Vec<Record<'static>>,
    /// Whether one more is being made.
    pub creating: bool,
    positions: FxHashMap<Address, usize>,
}

impl CommunicatorTable {
    pub fn position(&self, handle: Address) -> Option<usize> {
        self.positions.get(&handle).copied()
    }

    /// The position of the communicator that a request names.
    pub fn owner(&self, request: &Record, handle: Address) -> Result<usize> {
        let position = self.position(handle);
        position.ok_or_else(|| request.inconsistent("belongs to no known communicator"))
    }
}

impl Query<'_> {
    pub fn communicators(&self) -> Result<CommunicatorTable> {
        let layout = &self.layouts.communicator;
        let address = self.layouts.symbols.communicators;
        let mut table = CommunicatorTable {
            communicators: Vec::new(),
            objects: Vec::new(),
            creating: false,
            positions: FxHashMap::default(),
        };
        let mut has_null = false;
        for (slot, handle) in self.table("the table of communicators", address)? {
            if handle == RESERVED {
                table.creating = true;
                continue;
            }
            let object = self.object(&layout.whole, handle)?;
            let index = object.get(layout.index);
            if index == NULL_SLOT && slot <= NULL_SLOT as usize {
                has_null = true;
            } else if index as usize != slot || object.get(layout.rank) < 0 {
                // Before 5.0.4 the parent holds the slot. Non-members get a short-lived object.
                table.creating = true;
            } else if !self.is_released(&object) {
                table.positions.insert(handle, table.objects.len());
                table.communicators.push(self.communicator(&object)?);
                table.objects.push(object);
            }
        }
        has_null.then_some(table).ok_or(Error::Inconsistent {
            what: "the table of communicators",
            address,
            problem: "lacks MPI_COMM_NULL",
        })
    }

    /// Decodes a communicator other than `MPI_COMM_NULL`.
    pub fn communicator(&self, object: &Record) -> Result<Communicator> {
        let layout = &self.layouts.communicator;
        let flags = object.get(layout.flags);
        let group = self.group(object.get(layout.local_group))?;
        let rank = LocalRank(object.get(layout.rank) as u32);
        let is_own_rank = group.world_rank(rank).map(|it| it.0) == Some(self.own_name()?.rank);
        object.ensure(is_own_rank, "does not have this process at its rank")?;
        let remote_group =
            (flags & INTER != 0).then(|| self.group(object.get(layout.remote_group)));
        Ok(Communicator {
            handle: object.address,
            context: self.context(object),
            name: self.communicator_name(object)?,
            named: flags & NAME_IS_SET != 0,
            rank,
            group,
            remote_group: remote_group.transpose()?,
            hidden: None,
            sends: Queue::Unknown,
            receives: Queue::Unknown,
            unexpected: Queue::Unknown,
            channels: None,
            collectives: Vec::new(),
            ledger: None,
        })
    }

    pub fn communicator_name(&self, object: &Record) -> Result<String> {
        match self.layouts.communicator.name {
            Name::Inline(name) => Ok(object.text(name)),
            Name::Pointer(name, limit) => match object.get(name).non_null() {
                Some(name) => self.memory.text("a communicator's name", name, limit),
                None => Ok(String::new()),
            },
        }
    }

    fn context(&self, object: &Record) -> ContextId {
        let layout = &self.layouts.communicator;
        match layout.extended_id {
            Some(id) if object.get(layout.flags) & GLOBAL_INDEX == 0 => {
                let id = object.part(id);
                ContextId(id.get(Field::at(0)), id.get(Field::at(INT64.size)))
            }
            _ => ContextId(0, object.get(layout.index).into()),
        }
    }
}
