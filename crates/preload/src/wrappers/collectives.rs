//! Collectives: blocking, non-blocking, then persistent.

use crate::function::wrappers;
use crate::handlers::general::general;

wrappers! {
    Barrier => general [Comm] barrier;
    Bcast, Bcast_c => general [X, Count, Type, Root, Comm] collective;
    Gather, Gather_c => general [Buffer, Count, Type, Spare, Count, Type, Root, Comm] gathers;
    Gatherv, Gatherv_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Root, Comm] collective;
    Scatter, Scatter_c => general [Spare, Count, Type, Buffer, Count, Type, Root, Comm] collective;
    Scatterv, Scatterv_c => general [Spare, OwnCount, X, Type, Buffer, Count, Type, Root, Comm] collective;
    Allgather, Allgather_c => general [Buffer, Count, Type, Spare, Count, Type, Comm] gathers;
    Allgatherv, Allgatherv_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Comm] collective;
    Alltoall, Alltoall_c => general [Buffer, CountEach, Type, Spare, CountEach, Type, Comm] gathers;
    Alltoallv, Alltoallv_c => general [Buffer, Counts, X, Type, Spare, Counts, X, Type, Comm] collective;
    Alltoallw, Alltoallw_c => general [Buffer, Counts, X, Types, Spare, Counts, X, Types, Comm] collective;
    Reduce, Reduce_c => general [X, X, Count, Type, X, Root, Comm] gathers;
    Allreduce, Allreduce_c => general [X, X, Count, Type, X, Comm] gathers;
    Reduce_scatter, Reduce_scatter_c => general [X, X, Counts, Type, X, Comm] collective;
    Reduce_scatter_block, Reduce_scatter_block_c => general [X, X, CountEach, Type, X, Comm] gathers;
    Scan, Scan_c => general [X, X, Count, Type, X, Comm] collective;
    Exscan, Exscan_c => general [X, X, Count, Type, X, Comm] collective;
    Neighbor_allgather, Neighbor_allgather_c => general [X, Count, Type, X, X, X, Comm] collective;
    Neighbor_allgatherv, Neighbor_allgatherv_c => general [X, Count, Type, X, X, X, X, Comm] collective;
    Neighbor_alltoall, Neighbor_alltoall_c => general [X, CountEach, Type, X, X, X, Comm] collective neighbours;
    Neighbor_alltoallv, Neighbor_alltoallv_c => general [X, Counts, X, Type, X, X, X, X, Comm] collective neighbours;
    Neighbor_alltoallw, Neighbor_alltoallw_c => general [X, Counts, X, Types, X, X, X, X, Comm] collective neighbours;

    Ibarrier => general [Comm, Request] barrier;
    Ibcast, Ibcast_c => general [X, Count, Type, Root, Comm, Request] collective;
    Igather, Igather_c => general [Buffer, Count, Type, Spare, Count, Type, Root, Comm, Request] gathers;
    Igatherv, Igatherv_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Root, Comm, Request] collective;
    Iscatter, Iscatter_c => general [Spare, Count, Type, Buffer, Count, Type, Root, Comm, Request] collective;
    Iscatterv, Iscatterv_c => general [Spare, OwnCount, X, Type, Buffer, Count, Type, Root, Comm, Request] collective;
    Iallgather, Iallgather_c => general [Buffer, Count, Type, Spare, Count, Type, Comm, Request] gathers;
    Iallgatherv, Iallgatherv_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Comm, Request] collective;
    Ialltoall, Ialltoall_c => general [Buffer, CountEach, Type, Spare, CountEach, Type, Comm, Request] gathers;
    Ialltoallv, Ialltoallv_c => general [Buffer, Counts, X, Type, Spare, Counts, X, Type, Comm, Request] collective;
    Ialltoallw, Ialltoallw_c => general [Buffer, Counts, X, Types, Spare, Counts, X, Types, Comm, Request] collective;
    Ireduce, Ireduce_c => general [X, X, Count, Type, X, Root, Comm, Request] gathers;
    Iallreduce, Iallreduce_c => general [X, X, Count, Type, X, Comm, Request] gathers;
    Ireduce_scatter, Ireduce_scatter_c => general [X, X, Counts, Type, X, Comm, Request] collective;
    Ireduce_scatter_block, Ireduce_scatter_block_c => general [X, X, CountEach, Type, X, Comm, Request] gathers;
    Iscan, Iscan_c => general [X, X, Count, Type, X, Comm, Request] collective;
    Iexscan, Iexscan_c => general [X, X, Count, Type, X, Comm, Request] collective;
    Ineighbor_allgather, Ineighbor_allgather_c => general [X, Count, Type, X, X, X, Comm, Request] collective;
    Ineighbor_allgatherv, Ineighbor_allgatherv_c => general [X, Count, Type, X, X, X, X, Comm, Request] collective;
    Ineighbor_alltoall, Ineighbor_alltoall_c => general [X, CountEach, Type, X, X, X, Comm, Request] collective neighbours;
    Ineighbor_alltoallv, Ineighbor_alltoallv_c => general [X, Counts, X, Type, X, X, X, X, Comm, Request] collective neighbours;
    Ineighbor_alltoallw, Ineighbor_alltoallw_c => general [X, Counts, X, Types, X, X, X, X, Comm, Request] collective neighbours;

    Barrier_init => general [Comm, X, Persistent] collective;
    Bcast_init, Bcast_init_c => general [X, Count, Type, Root, Comm, X, Persistent] collective;
    Gather_init, Gather_init_c => general [Buffer, Count, Type, Spare, Count, Type, Root, Comm, X, Persistent] collective;
    Gatherv_init, Gatherv_init_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Root, Comm, X, Persistent] collective;
    Scatter_init, Scatter_init_c => general [Spare, Count, Type, Buffer, Count, Type, Root, Comm, X, Persistent] collective;
    Scatterv_init, Scatterv_init_c => general [Spare, OwnCount, X, Type, Buffer, Count, Type, Root, Comm, X, Persistent] collective;
    Allgather_init, Allgather_init_c => general [Buffer, Count, Type, Spare, Count, Type, Comm, X, Persistent] collective;
    Allgatherv_init, Allgatherv_init_c => general [Buffer, Count, Type, Spare, OwnCount, X, Type, Comm, X, Persistent] collective;
    Alltoall_init, Alltoall_init_c => general [Buffer, CountEach, Type, Spare, CountEach, Type, Comm, X, Persistent] collective;
    Alltoallv_init, Alltoallv_init_c => general [Buffer, Counts, X, Type, Spare, Counts, X, Type, Comm, X, Persistent] collective;
    Alltoallw_init, Alltoallw_init_c => general [Buffer, Counts, X, Types, Spare, Counts, X, Types, Comm, X, Persistent] collective;
    Reduce_init, Reduce_init_c => general [X, X, Count, Type, X, Root, Comm, X, Persistent] collective;
    Allreduce_init, Allreduce_init_c => general [X, X, Count, Type, X, Comm, X, Persistent] collective;
    Reduce_scatter_init, Reduce_scatter_init_c => general [X, X, Counts, Type, X, Comm, X, Persistent] collective;
    Reduce_scatter_block_init, Reduce_scatter_block_init_c => general [X, X, CountEach, Type, X, Comm, X, Persistent] collective;
    Scan_init, Scan_init_c => general [X, X, Count, Type, X, Comm, X, Persistent] collective;
    Exscan_init, Exscan_init_c => general [X, X, Count, Type, X, Comm, X, Persistent] collective;
    Neighbor_allgather_init, Neighbor_allgather_init_c => general [X, Count, Type, X, X, X, Comm, X, Persistent] collective;
    Neighbor_allgatherv_init, Neighbor_allgatherv_init_c => general [X, Count, Type, X, X, X, X, Comm, X, Persistent] collective;
    Neighbor_alltoall_init, Neighbor_alltoall_init_c => general [X, CountEach, Type, X, X, X, Comm, X, Persistent] collective neighbours;
    Neighbor_alltoallv_init, Neighbor_alltoallv_init_c => general [X, Counts, X, Type, X, X, X, X, Comm, X, Persistent] collective neighbours;
    Neighbor_alltoallw_init, Neighbor_alltoallw_init_c => general [X, Counts, X, Types, X, X, X, X, Comm, X, Persistent] collective neighbours;
}
