//! Which Open MPI this is, and where it stands between `MPI_Init` and `MPI_Finalize`.

use std::fmt;

use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{BYTE, Field, INT, Part, Placer, Shape, layout};
use crate::memory::Memory;
use crate::model::{Phase, ThreadLevel};

/// The release series whose structures have been checked against the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Series {
    V3_1,
    V4_0,
    V4_1,
    V5_0,
}

/// What the selected point-to-point component says of itself.
pub(super) struct Release {
    pub series: Series,
    pub number: [i32; 3],
    /// The component's name, such as `ob1`.
    pub pml: String,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dotted(self.number))
    }
}

fn dotted([major, minor, patch]: [i32; 3]) -> String {
    format!("{major}.{minor}.{patch}")
}

/// The context for structs that are the same in every release, and have no class.
pub(super) struct AnyRelease<'a>(pub Memory<'a>);

impl AnyRelease<'_> {
    pub fn placer(&self, name: &'static str) -> Result<Placer<'_>> {
        Ok(Placer::new(self.0.target, name, None))
    }

    pub fn pointer(&self) -> Shape {
        Shape::scalar(self.0.model.pointer_size)
    }
}

layout! {
    /// How every component begins.
    pub(super) struct ComponentLayout = "mca_base_component_t", |any: AnyRelease| {
        [INT.times(3), BYTE.times(16)]
        major: Field<i32> = "mca_project_major_version",
        minor: Field<i32> = "mca_project_minor_version",
        patch: Field<i32> = "mca_project_release_version",
        [BYTE.times(32), INT.times(3)]
        name: Part = "mca_component_name" as BYTE.times(64),
        ..[INT.times(3), any.pointer().times(4), INT, BYTE.times(28)]
    }
}

/// The globals that tell how far `MPI_Init` and `MPI_Finalize` have got.
enum Progress {
    State(Address),
    /// 3.1.0 has a flag for each step, which sets the phase beside it.
    Flags([(Address, Phase); 4]),
}

/// The globals that can be read in any phase.
pub(super) struct Lifecycle {
    component: ComponentLayout,
    selected_pml: Address,
    progress: Progress,
    /// From 5.0: how many sessions are open, counting the one behind `MPI_Init`.
    sessions: Option<Address>,
    thread_provided: Address,
    thread_multiple: Address,
}

impl Lifecycle {
    pub fn find(memory: Memory) -> Result<Self> {
        let selected_pml = memory.target.symbol("mca_pml_base_selected_component");
        let selected_pml = selected_pml.ok_or(Error::NoMpi)?;
        let progress = match memory.target.symbol("ompi_mpi_state") {
            Some(state) => Progress::State(state),
            None => Progress::Flags([
                (memory.symbol("ompi_mpi_finalized")?, Phase::Finalized),
                (
                    memory.symbol("ompi_mpi_finalize_started")?,
                    Phase::FinalizeCallbacks,
                ),
                (memory.symbol("ompi_mpi_initialized")?, Phase::Running),
                (memory.symbol("ompi_mpi_init_started")?, Phase::Initializing),
            ]),
        };
        Ok(Self {
            component: ComponentLayout::resolve(&AnyRelease(memory))?,
            selected_pml,
            progress,
            sessions: memory.target.symbol("ompi_instance_count"),
            thread_provided: memory.symbol("ompi_mpi_thread_provided")?,
            thread_multiple: memory.symbol("ompi_mpi_thread_multiple")?,
        })
    }

    pub fn phase(&self, memory: Memory) -> Result<Phase> {
        let world = self.world_phase(memory)?;
        let (Phase::NotInitialized | Phase::Finalized, Some(sessions)) = (world, self.sessions)
        else {
            return Ok(world);
        };
        let open = memory.scalar::<i32>("ompi_instance_count", sessions)? > 0;
        let component = memory.record(&self.component.whole, self.selected_pml)?;
        let has_run = component.get(self.component.major) != 0;
        Ok(match (open, has_run) {
            (true, true) => Phase::Running,
            (true, false) => Phase::Initializing,
            (false, true) => Phase::Finalized,
            (false, false) => world,
        })
    }

    /// The phase by `MPI_Init` and `MPI_Finalize` alone, which sessions do not change.
    fn world_phase(&self, memory: Memory) -> Result<Phase> {
        const STATES: [Phase; 6] = [
            Phase::NotInitialized,
            Phase::Initializing,
            Phase::Running,
            Phase::FinalizeCallbacks,
            Phase::Finalizing,
            Phase::Finalized,
        ];
        match self.progress {
            Progress::State(state) => enumerated(memory, "ompi_mpi_state", state, &STATES),
            Progress::Flags(flags) => {
                for (flag, phase) in flags {
                    if memory.scalar("a flag of MPI_Init", flag)? {
                        return Ok(phase);
                    }
                }
                Ok(Phase::NotInitialized)
            }
        }
    }

    /// Valid once MPI is initialised.
    pub fn release(&self, memory: Memory) -> Result<Release> {
        let layout = &self.component;
        let component = memory.record(&layout.whole, self.selected_pml)?;
        let number = [layout.major, layout.minor, layout.patch].map(|part| component.get(part));
        let series = match number {
            [3, 1, _] => Series::V3_1,
            [4, 0, _] => Series::V4_0,
            [4, 1, _] => Series::V4_1,
            [5, 0, _] => Series::V5_0,
            _ => return Err(Error::UnsupportedRelease(dotted(number))),
        };
        let pml = component.text(layout.name);
        Ok(Release {
            series,
            number,
            pml,
        })
    }

    pub fn thread_level(&self, memory: Memory) -> Result<Option<ThreadLevel>> {
        use ThreadLevel::{Funneled, Multiple, Serialized, Single};
        if memory.scalar("ompi_mpi_thread_multiple", self.thread_multiple)? {
            return Ok(Some(Multiple));
        }
        // A session keeps its level to itself.
        if !self.world_phase(memory)?.has_objects() {
            return Ok(None);
        }
        let levels = [Single, Funneled, Serialized, Multiple];
        enumerated(
            memory,
            "ompi_mpi_thread_provided",
            self.thread_provided,
            &levels,
        )
        .map(Some)
    }
}

/// Reads a C enum that counts from 0.
fn enumerated<T: Copy>(
    memory: Memory,
    what: &'static str,
    address: Address,
    values: &[T],
) -> Result<T> {
    let record = memory.read(what, address, INT.size)?;
    let value = values
        .get(record.get(Field::<u32>::at(0)) as usize)
        .copied();
    value.ok_or_else(|| record.inconsistent("has an unknown value"))
}
