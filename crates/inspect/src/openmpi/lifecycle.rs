//! Where Open MPI stands between `MPI_Init` and `MPI_Finalize`.

use super::release::{AnyRelease, ComponentLayout, Release};
use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{Field, INT};
use crate::memory::Memory;
use crate::model::{Phase, ThreadLevel};

/// The globals that tell how far `MPI_Init` and `MPI_Finalize` have got.
enum PhaseSource {
    State(Address),
    /// 3.1.0 has a flag for each step, which sets the phase beside it.
    Flags([(Address, Phase); 4]),
}

/// The globals that can be read in any phase.
pub(super) struct Lifecycle {
    component: ComponentLayout,
    selected_pml: Address,
    phase_source: PhaseSource,
    /// From 5.0: how many sessions are open, counting the one behind `MPI_Init`.
    sessions: Option<Address>,
    thread_provided: Address,
    thread_multiple: Address,
}

impl Lifecycle {
    pub fn find(memory: Memory) -> Result<Self> {
        let selected_pml = memory.target.symbol("mca_pml_base_selected_component");
        let selected_pml = selected_pml.ok_or(Error::NoMpi)?;
        let phase_source = match memory.target.symbol("ompi_mpi_state") {
            Some(state) => PhaseSource::State(state),
            None => PhaseSource::Flags([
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
            phase_source,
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
        match self.phase_source {
            PhaseSource::State(state) => enumerated(memory, "ompi_mpi_state", state, &STATES),
            PhaseSource::Flags(flags) => {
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
        let component = memory.record(&self.component.whole, self.selected_pml)?;
        Release::of(&component, &self.component)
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
