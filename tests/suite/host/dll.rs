//! `mpiscope queues --dll`, with our plugin, with Open MPI's, and with ones that misbehave.

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, product, wait_for};
use serde_json::{Value, json};

use super::calls::hang;
use super::{assert_contains, cc, list, lone_rank, shell, states};

/// Every operation in a report, by the facts that the plugin interface can carry.
fn operations(sandbox: &Sandbox, options: &[&str]) -> Vec<Value> {
    let report = sandbox
        .mpiscope(&[&["queues", "--format", "json"], options].concat())
        .json();
    let mut operations = Vec::new();
    for rank in list(&report["ranks"]) {
        for on in list(&rank["communicators"]) {
            for queue in ["sends", "receives", "unexpected"] {
                let listed = on[queue].as_array().into_iter().flatten();
                operations.extend(listed.map(|op| {
                    json!([
                        rank["rank"],
                        on["name"],
                        queue,
                        op["status"],
                        op["peer"],
                        op["tag"],
                        op["bytes"]
                    ])
                }));
            }
        }
    }
    operations
}

fn our_plugin_agrees_with_the_command(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let _job = hang(mpi, &sandbox, "calls.c", &["-g", "-O2"]);
    let expected = [
        json!([0, "MPI_COMM_WORLD", "receives", "pending", 1, 7, 4]),
        json!([0, "MPI_COMM_WORLD", "unexpected", "pending", 4, 8, 4]),
        json!([2, "MPI_COMM_WORLD", "receives", "pending", 0, 7, 4]),
        json!([3, "MPI_COMM_WORLD", "receives", "pending", 0, 7, 4]),
        json!([4, "MPI_COMM_WORLD", "sends", "pending", 0, 8, 4]),
    ];
    wait_for(|| match operations(&sandbox, &[]) {
        direct if direct == expected => Ok(()),
        direct => Err(format!("{direct:?}")),
    });
    assert_eq!(
        operations(&sandbox, &["--dll", "libmpiscope_msgq.so"]),
        expected
    );

    // Open MPI's own plugin needs the types that Debian strips.
    let stock = ["--dll", "auto", "--ranks", "4"];
    if mpi.release.is_some() {
        assert_eq!(operations(&sandbox, &stock), expected[4..]);
    } else {
        let error = sandbox
            .mpiscope(&[&["queues"], &stock[..]].concat())
            .error();
        assert_contains(
            &error,
            &["libompi_dbg_msgq.so", "mqs_image_has_queues failed"],
        );
    }
}
on_mpis!(our_plugin_agrees_with_the_command: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

#[test]
fn a_plugins_fault_is_a_message_and_the_rank_runs_on() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &[]);
    cc(
        &sandbox,
        "faulty_plugin.c",
        "faulty.so",
        &["-shared", "-fPIC"],
    );
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "rest"]);
    let ask = |plugin, fault, seconds| {
        let mut command = sandbox.command(product("mpiscope"));
        command
            .args(["queues", "--dll", plugin, "--dll-timeout", seconds])
            .env("FAULT", fault);
        command
    };
    let await_state =
        |state| wait_for(|| (states(&sandbox, pid) == state).ok_or(format!("not {state}")));
    for (plugin, fault, seconds, message) in [
        ("faulty.so", "crash", "60", "crashed with SIGABRT"),
        ("faulty.so", "exit", "60", "with status 3"),
        ("faulty.so", "hang", "1", "did not answer within 1s"),
        ("absent.so", "", "60", "cannot load absent.so"),
        ("auto", "", "60", "names no message-queue plugin"),
    ] {
        let outcome = Finished::run(&mut ask(plugin, fault, seconds));
        assert_eq!(outcome.stdout, "");
        assert_contains(&outcome.error(), &[message]);
        await_state("S");
    }

    let mut hung = Background::start(&mut ask("faulty.so", "hang", "600"));
    hung.lines("plugin at work", 1);
    await_state("t");
    shell(&sandbox, &format!("kill -KILL {}", hung.pid()));
    await_state("S");
}
