//! What each scene of `tests/programs/why` should be found to be.

use super::stage::Hang;

/// Each row is a scene, its number of ranks, the verdict, and the first finding's kind and ranks.
macro_rules! hangs {
    ($program:ident: $($scene:ident $ranks:literal $verdict:ident $kind:literal $culprits:literal;)+) => {
        &[$(Hang {
            program: stringify!($program),
            scene: stringify!($scene),
            ranks: $ranks,
            verdict: stringify!($verdict),
            kind: $kind,
            culprits: $culprits,
        }),+]
    };
}

pub const MESSAGES: &[Hang] = hangs! { messages:
    send_ring                        4  deadlock  "cycle"                   "0-3";
    receive_ring                     4  deadlock  "cycle"                   "0-2";
    probe_ring                       2  deadlock  "cycle"                   "0-1";
    wait_ring                        3  deadlock  "cycle"                   "0-2";
    ring_among_busy                  4  deadlock  "cycle"                   "0-1";
    ring_across_intercommunicator    4  deadlock  "cycle"                   "1,3";
    send_to_self                     2  deadlock  "cycle"                   "1";
    wrong_tag                        4  deadlock  "near_miss"               "0,2";
    wrong_source                     3  deadlock  "near_miss"               "1,2";
    wrong_communicator               2  deadlock  "near_miss"               "0,1";
    one_of_waitall                   4  deadlock  "no_partner"              "0,2";
    none_of_waitany                  3  deadlock  "cycle"                   "0-2";
    never_started                    2  deadlock  "no_partner"              "0,1";
    no_sender_left                   3  deadlock  "finalized_peer"          "0-2";
};

pub const COLLECTIVES: &[Hang] = hangs! { collectives:
    absent_from_barrier              4  deadlock  "absent_from_collective"  "2";
    absent_from_allreduce            4  deadlock  "no_partner"              "0,1";
    different_collectives            4  deadlock  "collective_mismatch"     "3";
    different_communicators          3  deadlock  "collective_mismatch"     "1";
    different_roots                  2  deadlock  "collective_mismatch"     "0,1";
    absent_from_nonblocking          4  deadlock  "absent_from_collective"  "2";
    blocking_meets_nonblocking       3  deadlock  "collective_mismatch"     "0";
    absent_from_dup                  3  deadlock  "absent_from_collective"  "1";
    absent_from_split                3  deadlock  "absent_from_collective"  "0";
    absent_from_fence                3  deadlock  "collective_mismatch"     "2";
    absent_from_collective_write     3  deadlock  "no_partner"              "0,1";
    absent_from_file_close           3  deadlock  "no_partner"              "0,1";
};

pub const PEERS: &[Hang] = hangs! { peers:
    finalized_peer                   2  deadlock  "finalized_peer"          "1";
    dead_peer                        2  deadlock  "dead_rank"               "1";
    stopped_peer                     3  waiting   "stopped_rank"            "1";
    computing_peer                   3  waiting   "outside_mpi"             "2";
    reading_peer                     3  waiting   "outside_mpi"             "0";
    thread_may_send                  2  waiting   "outside_mpi"             "0";
    idle_openmp_threads              2  deadlock  "cycle"                   "0-1";
    two_blocked_threads              2  deadlock  "cycle"                   "0-1";
    held_lock                        2  unknown   ""                        "";
};

pub const MISTAKES: &[Hang] = hangs! { mistakes:
    halo_outgrows_buffers            4  deadlock  "cycle"                   "0,2";
    last_worker_never_dismissed      4  deadlock  "finalized_peer"          "0";
    local_convergence_test           3  deadlock  "collective_mismatch"     "1";
    root_gives_up_on_missing_input   4  deadlock  "absent_from_collective"  "0";
    only_root_calls_reduce           4  deadlock  "collective_mismatch"     "0";
    broadcast_met_by_receive         3  deadlock  "finalized_peer"          "0";
    skipped_broadcast_then_barrier   3  deadlock  "collective_mismatch"     "0";
    shift_in_one_direction           3  deadlock  "near_miss"               "0-2";
    tag_is_own_rank                  4  deadlock  "near_miss"               "0-3";
    world_rank_in_subcommunicator    3  deadlock  "near_miss"               "0,1";
    rows_and_columns_in_turn         4  deadlock  "collective_mismatch"     "0-3";
    received_out_of_order            2  deadlock  "near_miss"               "0,1";
    gather_by_hand                   4  deadlock  "finalized_peer"          "1";
    wait_beside_a_bystander          3  deadlock  "cycle"                   "0,1";
    barrier_between_send_and_receive 3  deadlock  "no_partner"              "0,1";
    detach_before_delivery           2  deadlock  "cycle"                   "0,1";
};

/// These need MPI 4, so they are played apart.
pub const EXCHANGES: &[Hang] = hangs! { exchanges:
    half_an_exchange                 2  deadlock  "near_miss"               "0,1";
    any_exchange                     2  unknown   ""                        "";
};

/// The scenes of `healthy.c`, each with its number of ranks.
pub const HEALTHY: &[(&str, usize)] = &[
    ("ping_pong_beside_idle_receive", 2),
    ("crowded_on_one_core", 32),
    ("allreduce_loop", 4),
    ("slow_rank", 3),
    ("synchronous_sends", 2),
    ("large_transfer", 2),
    ("polling", 2),
    ("second_thread", 2),
    ("thread_woken_by_timer", 2),
    ("background_collective", 4),
    ("slow_reduction_operator", 3),
    ("short_lived_communicators", 3),
];

/// The hang of this scene.
pub fn named(scene: &str) -> Hang {
    let mut all = [MESSAGES, COLLECTIVES, PEERS, MISTAKES]
        .into_iter()
        .flatten();
    *all.find(|hang| hang.scene == scene).unwrap()
}
