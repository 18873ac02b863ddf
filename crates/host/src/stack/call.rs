//! Which MPI call a thread is in, and whether that call is only waiting.

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{MpiCall, Owner};

use super::Level;
use super::x86_64::{self, Callee};
use crate::binary::{mpi_name, owner};

/// The functions of the C library in which a thread gives its processor away.
const YIELDS: &str = "\
    sched_yield poll ppoll epoll_wait epoll_pwait select pselect nanosleep clock_nanosleep usleep \
    pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait";

/// Open MPI's loops that wait for one request, which they keep in a register.
const SINGLE_WAITS: &str = "ompi_request_default_wait mca_pml_ob1_recv mca_pml_ob1_send";

/// Loops that spin between calls to a poller.
const WAIT_LOOPS: &str = "\
    ompi_request_default_wait_all ompi_request_default_wait_any ompi_request_default_wait_some \
    ompi_sync_wait_mt mca_pml_ob1_probe mca_pml_ob1_mprobe MPIR_Wait_state MPIR_Waitall_state \
    MPIR_Waitany_state MPIR_Waitsome_state";

/// Functions that call each transport in turn. Their direct callees poll, and hand on any real work.
const POLLERS: &str = "\
    opal_progress ucp_worker_progress MPIDI_progress_test MPID_Progress_test MPID_Progress_wait \
    MPIDI_CH3I_Progress";

fn listed(names: &str, level: &Level) -> bool {
    let name = level.function().map(|name| name.trim_start_matches('_'));
    names.split(' ').any(|listed| Some(listed) == name)
}

/// The innermost MPI call that the program made. A callback from MPI may have made another.
pub fn call(levels: &[Level], is_asleep: bool) -> Option<MpiCall> {
    let innermost = levels
        .iter()
        .position(|level| level.owner() == Owner::Mpi)?;
    let (beneath, mpi) = levels.split_at(innermost);
    let name = runs(mpi).find_map(name_in);
    let waits = levels.iter().filter(|level| listed(SINGLE_WAITS, level));
    let registers = waits.take(1).flat_map(|level| level.raw.callee_saved);
    Some(MpiCall {
        name,
        idle: is_idle(beneath, mpi, is_asleep),
        held_requests: registers.map(Address).collect(),
    })
}

/// Cuts a stack after each of the program's frames, whose call instruction leads to the rest.
pub fn runs<'a, 'b>(levels: &'a [Level<'b>]) -> impl Iterator<Item = &'a [Level<'b>]> {
    levels.split_inclusive(|level| level.owner() == Owner::Program)
}

/// The outermost name, since MPI calls itself. Where a tail call or `strip` has removed a frame's
/// name, its caller's instruction still has it.
fn name_in(run: &[Level]) -> Option<String> {
    let mut callers = run.iter().enumerate().rev();
    callers.find_map(|(index, level)| {
        let own = level
            .frames
            .iter()
            .rev()
            .filter(|frame| frame.owner == Owner::Mpi);
        let mut own = own.filter_map(|frame| frame.function.as_deref());
        let called = || level.callee().and_then(|callee| name_of(level, callee));
        own.find_map(mpi_name::of_internal)
            .or_else(|| called().filter(|_| index > 0))
    })
}

fn name_of(caller: &Level, callee: Callee) -> Option<String> {
    let binary = caller.raw.binary;
    mpi_name::of_entry_point(match callee {
        Callee::Imported(name) => name,
        Callee::Local(address) => binary.function_at(address)?.name,
    })
}

/// A program's function that ends by jumping to MPI leaves no frame. If the caller's instruction
/// names that function, and it has only one such jump, then that is where the call was made.
pub fn lost_tail_call(caller: &Level, inner: &[Level]) -> Option<(u64, String)> {
    let is_entry = inner.last()?.owner() == Owner::Mpi && caller.owner() == Owner::Program;
    let Some(Callee::Local(start)) = is_entry.then(|| caller.callee())? else {
        return None;
    };
    let binary = caller.raw.binary;
    let function = binary
        .function_at(start)
        .filter(|f| f.range.start == start)?;
    let known = name_in(inner);
    // A symbol's size may be anything, but its code ends with its segment.
    let code = function.range.take(binary.elf.at(start)?.len());
    let mut jumps = code.filter_map(|address| {
        let name = name_of(caller, x86_64::jump_at(binary, address)?)?;
        known
            .as_ref()
            .is_none_or(|known| *known == name)
            .then_some((address, name))
    });
    jumps.next().filter(|_| jumps.next().is_none())
}

/// `mpi` begins with the innermost frame of MPI's, and `beneath` is whatever that has called.
fn is_idle(beneath: &[Level], mpi: &[Level], is_asleep: bool) -> bool {
    if beneath.iter().any(Level::has_program_code) {
        return false;
    }
    if is_asleep || !beneath.is_empty() {
        return is_asleep || beneath.iter().any(|level| listed(YIELDS, level));
    }
    let is_loop = |level| listed(SINGLE_WAITS, level) || listed(WAIT_LOOPS, level);
    mpi.iter().take(1).any(is_loop) || mpi.iter().take(2).any(|level| listed(POLLERS, level))
}

/// Whether a library started this whole stack for its own purposes.
pub fn is_helper(levels: &[Level], call: Option<&MpiCall>) -> bool {
    let in_pool = |level: &Level| owner::is_thread_pool(&level.raw.binary.name);
    let mut others = levels.iter().filter(|level| !in_pool(level));
    let is_pool = levels.iter().any(in_pool);
    let is_mpis = call.is_some_and(|call| call.name.is_none());
    (is_mpis || (is_pool && call.is_none())) && !others.any(Level::has_program_code)
}
