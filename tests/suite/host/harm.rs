//! A job is left exactly as it was found, even if mpiscope is killed.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Instant;

use mpiscope_tests::{Background, Sandbox, product, wait_for};

use super::{assert_contains, cc, functions, lone_rank, shell, stack_where, states};

/// How many looks each test takes. `MPISCOPE_TEST_LOOKS` raises it for a soak.
fn looks() -> u32 {
    std::env::var("MPISCOPE_TEST_LOOKS").map_or(25, |count| count.parse().unwrap())
}

fn sensitive_job(sandbox: &Sandbox) -> (Background, u32) {
    cc(sandbox, "sensitive.c", "sensitive", &["-O1"]);
    lone_rank(sandbox, &["./sensitive"])
}

/// Ends the job, which a stopped thread would prevent, and returns one figure of its report.
fn finish(sandbox: &Sandbox, job: &mut Background, pid: u32) -> impl Fn(&str) -> u64 + use<> {
    sandbox.signal(pid, "TERM");
    job.lines("interrupted ", 1);
    let output = job.output();
    move |name| {
        output
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
            .unwrap()
    }
}

#[test]
fn looks_lose_no_signal_and_fail_no_system_call() {
    let sandbox = Sandbox::new();
    let (mut job, pid) = sensitive_job(&sandbox);
    // Two at a time, since a person may look while a watchdog does.
    let look = format!("{} stacks {pid} >/dev/null", product("mpiscope").display());
    shell(
        &sandbox,
        &format!(
            "for _ in $(seq {}); do {look} & {look}; wait $!; done",
            looks() / 2
        ),
    );
    let count = finish(&sandbox, &mut job, pid);
    assert!(count("sent") > 0);
    assert_eq!((count("lost"), count("interrupted")), (0, 0));
}

#[test]
fn being_killed_at_any_moment_loses_no_signal_and_leaves_nothing_stopped() {
    let sandbox = Sandbox::new();
    let (mut job, pid) = sensitive_job(&sandbox);
    let status = format!("/proc/{}/status", sandbox.outer_pid(pid));
    let is_traced = || {
        !std::fs::read_to_string(&status)
            .unwrap()
            .contains("TracerPid:\t0\n")
    };
    // Each command, and the changes in being traced that lead into its last look.
    let commands = [
        ("stacks", &[true][..]),
        ("why --patience=0", &[true, false, true]),
    ];
    let mut attempts = 0..;
    let mut kill_in_a_look = |number: u32| {
        let (words, changes) = commands[number as usize % commands.len()];
        let mut command = sandbox.command(product("mpiscope"));
        command.args(words.split(' ')).process_group(0);
        let mut look = command.stdout(Stdio::null()).spawn().unwrap();
        let mut has_ended = || look.try_wait().unwrap().is_some();
        let ends_before = |&change: &bool| {
            std::iter::from_fn(|| (is_traced() != change).then(&mut has_ended)).any(|ended| ended)
        };
        if changes.iter().any(ends_before) {
            assert!(look.wait().unwrap().success(), "{words}");
            return Err(format!("`{words}` ended before its look was seen"));
        }
        let (start, delay) = (Instant::now(), attempts.next().unwrap_or(0) * 397 % 2000);
        while start.elapsed().as_micros() < delay {}
        let was_tracing = is_traced();
        // SAFETY: the group is that of our own child, which has not been reaped.
        unsafe { libc::killpg(look.id().cast_signed(), libc::SIGKILL) };
        look.wait().unwrap();
        was_tracing.ok_or(format!("`{words}` was killed too late"))
    };
    for number in 0..looks() {
        wait_for(|| kill_in_a_look(number));
    }
    wait_for(|| match states(&sandbox, pid) {
        states if states.contains(['t', 'T']) => Err(states),
        _ => Ok(()),
    });
    assert_eq!(finish(&sandbox, &mut job, pid)("lost"), 0);
}

#[test]
fn a_stopped_rank_is_read_and_stays_stopped() {
    let sandbox = Sandbox::new();
    let (mut job, pid) = sensitive_job(&sandbox);
    let all_stopped = || match states(&sandbox, pid) {
        states if states.chars().all(|state| state == 'T') => Ok(()),
        states => Err(states),
    };
    sandbox.signal(pid, "STOP");
    wait_for(all_stopped);
    assert_contains(
        &sandbox.mpiscope(&["stacks"]).success(),
        &["wait_in_epoll", "stopped"],
    );
    wait_for(all_stopped);
    sandbox.signal(pid, "CONT");
    assert_eq!(finish(&sandbox, &mut job, pid)("lost"), 0);
}

#[test]
fn a_thread_that_cannot_stop_is_read_and_runs_on_when_it_wakes() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &["-g", "-O2"]);
    let (mut job, pid) = lone_rank(&sandbox, &["./awkward", "vfork"]);
    wait_for(|| (states(&sandbox, pid) == "D").ok_or("not asleep".into()));
    // A tracer that lives on, as a watchdog does, is the one that could leave it stopped.
    mpiscope_host::while_stopped(sandbox.outer_pid(pid), |_| ()).unwrap();
    stack_where(&sandbox, |stack| functions(stack).last() == Some(&"vfork"));
    shell(&sandbox, "touch wake");
    assert!(job.wait().success(), "{}", job.output());
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs gdb, which tests/run installs"
)]
fn a_rank_that_gdb_holds_is_read_where_it_stands() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &["-g", "-O2"]);
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "signal"]);
    let look = format!("shell {} stacks {pid}", product("mpiscope").display());
    let output = shell(
        &sandbox,
        &format!("gdb -nx -batch -readnever -p {pid} -ex '{look}'"),
    );
    assert_contains(&output, &["take_signal_on_another_stack", "stopped"]);
}
