//! Input just past a limit in docs/limits.md, which must have no memory set aside for it.
//!
//! The limits that would take gibibytes to reach are tested beside their code.

use mpiscope_inspect::{Error, Inspector, MAX_ENTRIES};
use mpiscope_tests::simulated::{Simulated, snapshot};
use mpiscope_tests::{Finished, Fixture, Metered, Mpi, Sandbox, on_mpis, product};
use serde_json::Value;

use super::{assert_contains, cc, lone_rank, shell, stack_where};
use crate::snapshots::{gzipped, packed, unpacked};

/// The refusal of a command that has a few seconds of processor time, and 512 MiB.
fn refusal(sandbox: &Sandbox, words: &str) -> String {
    let mut command = sandbox.command("prlimit");
    command.args(["--cpu=10", "--data=536870912"]);
    command.arg(product("mpiscope")).args(words.split(' '));
    // No host is to be visited, should a refusal be missed.
    Finished::run(command.args(["--rsh=false"])).error()
}

#[test]
fn of_arguments_and_host_files() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "truncate -s $((64 * 2**20 + 1)) large");
    let long_name = format!("why --hosts {}", "n".repeat(256));
    let repeats = format!("why --hosts {}n", "n[1-4096],".repeat(1024));
    for (words, cause) in [
        ("why --hosts n[0-262144]", "262144 hosts"),
        ("why --hosts a[0-999]b[0-999]c[0-999]", "262144 hosts"),
        (&repeats, "4194304 mentions"),
        (&long_name, "is not a host name"),
        ("why --hostfile large", "64 MiB"),
        ("why --hostfile /dev/zero", "64 MiB"),
        ("why /dev/zero", "neither a snapshot nor a core"),
        ("why --patience 8785h", "at most a year"),
        ("why --ranks 4294967296", "4294967296"),
    ] {
        assert_contains(&refusal(&sandbox, words), &[cause]);
    }
}

#[test]
fn of_ranks() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &[]);
    for variable in ["PMI_SIZE=16777217", "PMI_RANK=16777216"] {
        let (_job, pid) = lone_rank(&sandbox, &["env", variable, "./awkward", "rest"]);
        let error = refusal(&sandbox, &format!("stacks {pid}"));
        assert_contains(&error, &["limit of 16777216", "help:"]);
    }
}

#[test]
fn of_frames() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &["-O2"]);
    let _job = lone_rank(&sandbox, &["./awkward", "threads", "1", "200001"]);
    stack_where(&sandbox, |stack| {
        stack["truncated"] == "the stack has more than 200000 frames"
    });
}

#[test]
fn of_entries_in_a_table() {
    let mut image = Fixture::load("5.0.11").image;
    let size = image.types["opal_pointer_array_t.size"];
    let place = image.symbols["ompi_mpi_communicators"].offset(size);
    image.write(place, &(MAX_ENTRIES as u32 + 1).to_le_bytes());
    let target = Metered::new(&image);
    let error = Inspector::new(&target).unwrap().state(&target).unwrap_err();
    std::assert_matches!(error, Error::TooMany { limit, .. } if limit == 16_777_216);
    assert!(target.trips.get() < 100, "{}", target.trips.get());
}

#[test]
fn of_frames_in_a_snapshot() {
    // The threads of 33 ranks share one stack of 2^14 frames, 2^10 times each.
    let rank = |rank| {
        let mut rank = Simulated::new(rank, 33);
        rank.look.threads = vec![rank.look.threads[0].clone(); 1 << 10];
        rank.after(None)
    };
    let text = unpacked(&packed(&snapshot(33, (0..33).map(rank))));
    let stack = text.lines().nth(2).unwrap();
    let mut deep: Value = stack.parse().unwrap();
    deep["frames"] = vec![deep["frames"][0].clone(); 1 << 14].into();
    let (sandbox, file) = (
        Sandbox::new(),
        gzipped(&text.replace(stack, &deep.to_string())),
    );
    std::fs::write(sandbox.directory().join("deep"), file).unwrap();
    assert_contains(&refusal(&sandbox, "ps deep"), &["536870912 stack frames"]);
}

fn of_types_in_a_tree(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut job = mpi.start(&sandbox, 1, "deep_type.c", &["1024"]);
    job.lines("ready ", 1);
    let report = sandbox
        .mpiscope(&["handles", "--kind=type", "--format=json"])
        .json();
    let tree = report["objects"][0]["tree"].as_array().unwrap();
    assert_eq!((tree.len(), &tree[1023]["parts"][0]), (1024, &Value::Null));
    assert_eq!(tree[1022]["parts"][0], 1023);
}
on_mpis!(of_types_in_a_tree: debian_openmpi);
