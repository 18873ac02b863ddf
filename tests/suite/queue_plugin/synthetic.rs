//! Made-up processes, for machines and builds that cannot be run here.

use mpiscope_inspect::{Address, DataModel};
use mpiscope_tests::{Metered, NARROW_BIG_ENDIAN, Synthetic, ask_plugin};

const MODELS: [DataModel; 2] = [DataModel::NATIVE, NARROW_BIG_ENDIAN];
const RECEIVES: (&str, &str) = ("mca_pml_base_recv_requests", "mca_pml_ob1_recv_request_t");
const SENDS: (&str, &str) = ("mca_pml_base_send_requests", "mca_pml_ob1_send_request_t");

fn lines_about(name: &str, rank: &Synthetic) -> Vec<String> {
    let lines = ask_plugin(&rank.image).unwrap().into_iter();
    lines
        .filter_map(|line| Some(line.strip_prefix(name)?.to_owned()))
        .collect()
}

fn refusal(rank: &Synthetic) -> String {
    ask_plugin(&rank.image).unwrap_err()
}

#[test]
fn pointer_size_and_byte_order_come_from_the_target() {
    for model in MODELS {
        let mut rank = Synthetic::new(model, 70_000);
        let group = rank.group(&[69_999, 0, 5]);
        let halo = rank.communicator("halo", group, 1);
        let receives = rank.pool(RECEIVES.0, RECEIVES.1, &[4, 8]);
        let sends = rank.pool(SENDS.0, SENDS.1, &[4, 8]);
        rank.receive(receives[11], halo, 0, 0x102, 3);
        rank.receive(receives[0], halo, -1, 7, 1);
        rank.send(sends[5], halo, 2, 9, 1000);
        rank.message(halo, 2, 0x304, 258);
        let may_wait = "a thread may wait on it: see the stack";
        assert_eq!(
            lines_about("halo", &rank),
            [
                ": rank 1 of [69999, 0, 5]".to_owned(),
                format!(" receives: Pending peer 0/69999 tag 258 bytes 24 at 0x1102, actually none | receive | 3 x MPI_DOUBLE | {may_wait}"),
                format!(" receives: Pending peer -1/-1 tag 7 bytes 8 at 0x1007, actually none | receive | 1 x MPI_DOUBLE | {may_wait}"),
                format!(" sends: Pending peer 2/5 tag 9 bytes 8000 at 0x1009, actually peer 2/5 tag 9 bytes 8000 | synchronous send | 1000 x MPI_DOUBLE | {may_wait}"),
                " unexpected: Pending peer 2/5 tag 772 bytes 258 at none, actually none | unexpected message".to_owned(),
            ]
        );
    }
}

#[test]
fn sparse_groups_map_into_their_parent() {
    for model in MODELS {
        let mut rank = Synthetic::new(model, 20);
        let sparse = |rank: &mut Synthetic, name, flags, size, parent| {
            let group = rank.group_of(&vec![Address::NULL; size]);
            rank.put_int(group, [24, 40], flags);
            rank.put_word(group, [28, 48], parent);
            rank.communicator(name, group, 0);
            group
        };
        let world = rank.world_group;
        let strided = sparse(&mut rank, "strided", 0x10, 7, world);
        rank.put_int(strided, [36, 60], 3);

        let sporadic = sparse(&mut rank, "sporadic", 0x8, 4, strided);
        let ranges = rank.allocate([16; 2]);
        for (index, value) in [0, 1, 4, 3].into_iter().enumerate() {
            rank.put_int(ranges, [4 * index; 2], value);
        }
        let bitmap = sparse(&mut rank, "bitmap", 0x20, 3, world);
        let bits = rank.allocate([2; 2]);
        rank.image.write(bits, &[0b1000_0001, 0b10]);
        for (group, array) in [(sporadic, ranges), (bitmap, bits)] {
            rank.put_word(group, [32, 56], array);
            rank.put_int(group, [36, 64], 2);
        }
        assert_eq!(
            lines_about("strided", &rank),
            [": rank 0 of [0, 3, 6, 9, 12, 15, 18]"]
        );
        assert_eq!(
            lines_about("sporadic", &rank),
            [": rank 0 of [0, 12, 15, 18]"]
        );
        assert_eq!(lines_about("bitmap", &rank), [": rank 0 of [0, 7, 9]"]);

        rank.put_word(strided, [28, 48], sporadic);
        assert!(refusal(&rank).contains("derives from itself"));
    }
}

#[test]
fn every_item_of_a_pool_is_found_however_it_is_divided() {
    // A pool at its limit, and a chunk too large for one read.
    for chunks in [&[4, 8, 8, 3][..], &[4, 3000], &[8]] {
        let mut rank = Synthetic::new(DataModel::NATIVE, 2);
        let requests = rank.pool(RECEIVES.0, RECEIVES.1, chunks);
        for (tag, &request) in requests.iter().enumerate() {
            rank.receive(request, rank.world, 1, tag as i32, 1);
        }
        assert_eq!(
            lines_about("MPI_COMM_WORLD receives", &rank).len(),
            requests.len()
        );
    }
}

#[test]
fn reads_grow_with_communicators_plus_requests() {
    let fetches = |communicators: usize, chunks: usize| {
        let mut rank = Synthetic::new(DataModel::NATIVE, 2);
        let all: Vec<_> = (0..communicators)
            .map(|_| rank.communicator("c", rank.world_group, 0))
            .collect();
        let requests = rank.pool(RECEIVES.0, RECEIVES.1, &vec![64; chunks]);
        for (&request, &communicator) in requests.iter().zip(all.iter().cycle()) {
            rank.receive(request, communicator, 1, 0, 1);
        }
        let target = Metered::new(&rank.image);
        ask_plugin(&target).unwrap();
        target.fetches.get()
    };
    let base = fetches(10, 2);
    assert_eq!(fetches(10, 20) - base, 18, "one read for each chunk");
    assert_eq!(
        fetches(100, 20) - fetches(100, 2),
        18,
        "however many communicators there are"
    );
    assert!(fetches(100, 2) - base <= 90 * 4);
}

#[test]
fn release_3_1_0_has_flags_in_place_of_a_state() {
    let mut rank = Synthetic::new(DataModel::NATIVE, 2);
    rank.image.symbols.remove("ompi_mpi_state");
    let flags = [
        "init_started",
        "initialized",
        "finalize_started",
        "finalized",
    ];
    let flags = flags.map(|flag| rank.global(&format!("ompi_mpi_{flag}"), [1; 2]));
    rank.image.write(flags[0], &[1]);
    assert!(refusal(&rank).contains("not initialised"));
    rank.image.write(flags[1], &[1]);
    assert_eq!(lines_about("MPI_COMM_WORLD", &rank), [": rank 0 of [0, 1]"]);
    rank.image.write(flags[3], &[1]);
    assert!(refusal(&rank).contains("finalized"));
}

#[test]
fn unknown_builds_are_refused_with_a_remedy() {
    let fresh = || Synthetic::new(DataModel::NATIVE, 2);
    for (class, size) in [
        ("ompi_communicator_t", 360),
        ("opal_object_t", 48),
        ("mca_pml_ob1_comm_t", 192),
    ] {
        let mut rank = fresh();
        rank.put_word(
            rank.symbol(&format!("{class}_class")),
            [32, 56],
            Address(size),
        );
        let error = refusal(&rank);
        assert!(
            error.contains(class) && error.contains("install the library's debug symbols"),
            "{error}"
        );
    }

    let mut rank = fresh();
    rank.put_int(rank.symbol("mca_pml_base_selected_component"), [28; 2], 6);
    assert!(refusal(&rank).contains("Open MPI 6.1.0 is not supported"));

    rank.image.symbols.clear();
    assert!(refusal(&rank).contains("mpiscope run"));
}

#[test]
fn a_debuggers_offsets_win_over_the_built_in_ones() {
    let mut rank = Synthetic::new(DataModel::NATIVE, 2);
    let requests = rank.pool(RECEIVES.0, RECEIVES.1, &[4]);
    rank.receive(requests[0], rank.world, 1, 7, 1);
    let names = ["flags", "true_lb", "true_ub", "lb", "ub", "size"];
    let members = names.map(|name| format!("opal_datatype_t.{name}"));
    let types = &mut rank.image.types;
    types.extend(members.into_iter().zip([16, 32, 40, 48, 56, 64]));
    types.insert("opal_datatype_t".to_owned(), 200);
    rank.put_word(rank.double, [64; 2], Address(12));
    assert!(lines_about("MPI_COMM_WORLD receives", &rank)[0].contains("bytes 12 "));

    rank.image.types.remove("opal_datatype_t.size");
    assert!(refusal(&rank).contains("has no member `size`"));
}

#[test]
fn a_list_caught_in_the_middle_of_an_update_is_an_error() {
    let mut rank = Synthetic::new(DataModel::NATIVE, 2);
    let requests = rank.pool(RECEIVES.0, RECEIVES.1, &[4]);
    for &request in &requests[..3] {
        rank.receive(request, rank.world, 1, 7, 1);
    }
    rank.put_word(requests[1], [8, 16], requests[0]);
    assert!(refusal(&rank).contains("let the process run for a moment"));
}
