//! What an MPI function's name says about how it waits.

/// How a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Send,
    Receive,
    SendReceive,
    Probe,
    Wait,
    WaitAll,
    WaitAny,
    BufferDetach,
    Collective {
        /// Whether no member can leave it before all have entered.
        needs_everyone: bool,
    },
    Init,
    Finalize,
    /// It asks, and returns at once.
    Poll,
    /// It may block on something that leaves no trace in any queue.
    Opaque,
    /// It needs no other rank.
    Local,
}

/// Collectives that no member can leave before all have entered.
const SYNCHRONISING: &str = "Allgather Allreduce Alltoall Barrier Reduce_scatter_block \
    Cart_create Cart_sub Comm_create Comm_dup Comm_dup_with_info Comm_split Comm_split_type \
    Dist_graph_create Dist_graph_create_adjacent Graph_create Intercomm_merge \
    File_open Win_allocate Win_allocate_shared Win_create Win_create_dynamic Win_fence Win_free";

const OTHER_COLLECTIVES: &str = "Allgatherv Alltoallv Alltoallw Bcast Exscan Gather Gatherv \
    Reduce Reduce_scatter Scan Scatter Scatterv Comm_create_group Intercomm_create \
    Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw \
    File_close File_preallocate File_read_all File_read_at_all File_read_ordered File_seek_shared \
    File_set_atomicity File_set_size File_set_view File_sync File_write_all File_write_at_all \
    File_write_ordered";

const OPAQUE: &str = "Comm_accept Comm_connect Comm_create_from_group Comm_disconnect Comm_join \
    Comm_spawn Comm_spawn_multiple Intercomm_create_from_groups Session_finalize Abort \
    Comm_free Comm_set_info Put Get Rput Rget Fetch_and_op Compare_and_swap Buffer_flush";

/// The ends of more such names: split collectives and shared pointers of files, and families.
const OPAQUE_ENDS: &str = "_begin _end _shared ccumulate _detach_buffer _flush_buffer";

impl Call {
    /// Classifies a function by its name in C. A call without a name is opaque.
    pub fn named(name: Option<&str>) -> Self {
        let Some(name) = name.and_then(|name| name.strip_prefix("MPI_")) else {
            return Self::Opaque;
        };
        let name = name.strip_suffix("_c").unwrap_or(name);
        match name {
            "Send" | "Ssend" | "Rsend" => Self::Send,
            "Recv" | "Mrecv" => Self::Receive,
            "Sendrecv" | "Sendrecv_replace" => Self::SendReceive,
            "Probe" | "Mprobe" => Self::Probe,
            "Wait" => Self::Wait,
            "Waitall" => Self::WaitAll,
            "Waitany" | "Waitsome" => Self::WaitAny,
            "Buffer_detach" => Self::BufferDetach,
            "Init" | "Init_thread" | "Session_init" => Self::Init,
            "Finalize" => Self::Finalize,
            "Iprobe" | "Improbe" | "Parrived" | "Request_get_status" | "Win_test" => Self::Poll,
            _ if name.starts_with("Test") => Self::Poll,
            _ => Self::listed(name),
        }
    }

    fn listed(name: &str) -> Self {
        let among = |list: &str| list.split(' ').any(|listed| listed == name);
        let has_opaque_end = || OPAQUE_ENDS.split(' ').any(|end| name.ends_with(end));
        let needs_everyone = among(SYNCHRONISING);
        if needs_everyone || among(OTHER_COLLECTIVES) {
            Self::Collective { needs_everyone }
        } else if among(OPAQUE) || name.starts_with("Win_") || has_opaque_end() {
            Self::Opaque
        } else {
            Self::Local
        }
    }

    /// Whether it can keep a thread until another rank acts.
    pub fn blocks(self) -> bool {
        !matches!(self, Self::Poll | Self::Local)
    }
}
