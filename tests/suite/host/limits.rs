//! Input just past each limit in docs/limits.md. None may be read, or have memory set aside for it.

use mpiscope_inspect::{Error, Inspector, MAX_ENTRIES};
use mpiscope_tests::{Finished, Fixture, Metered, Sandbox, product};

use super::{assert_contains, cc, lone_rank, shell, stack_where};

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
    for (words, cause) in [
        ("why --hosts n[0-262144]", "262144 hosts"),
        ("why --hosts a[0-999]b[0-999]c[0-999]", "262144 hosts"),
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
