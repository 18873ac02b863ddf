//! Stacks that frame pointers could not walk.

use mpiscope_tests::{Sandbox, wait_for};
use serde_json::Value;

use super::{assert_contains, cc, frame, functions, line_of, list, lone_rank, stack_where, states};

const OPTIMISED: &[&str] = &["-g", "-O2", "-fomit-frame-pointer"];

fn resting(stack: &Value) -> bool {
    functions(stack).ends_with(&["rest", "pause"])
}

#[test]
fn a_handler_on_another_stack_leads_back_to_the_fault() {
    let without_tables = ["-g", "-O2", "-fno-asynchronous-unwind-tables"];
    for flags in [OPTIMISED, &without_tables, &["-g", "-O0", "-no-pie"]] {
        let sandbox = Sandbox::new();
        cc(&sandbox, "awkward.c", "awkward", flags);
        let _job = lone_rank(&sandbox, &["./awkward", "signal"]);
        let stack = stack_where(&sandbox, resting);
        assert_eq!(
            (functions(&stack)[0], &stack["truncated"]),
            ("_start", &Value::Null)
        );
        assert_eq!(frame(&stack, "<signal handler called>")["owner"], "system");
        let interrupted = frame(&stack, "take_signal_on_another_stack");
        assert_eq!(interrupted["line"], line_of("awkward.c", "line: fault"));
        assert_eq!(
            frame(&stack, "rest")["line"],
            line_of("awkward.c", "line: rest")
        );
    }
}

#[test]
fn the_vdso_is_unwound() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", OPTIMISED);
    let _job = lone_rank(&sandbox, &["./awkward", "clock"]);
    let stack = stack_where(&sandbox, |stack| stack.to_string().contains("[vdso]"));
    assert_contains(
        &functions(&stack).join(" "),
        &["_start", "main read_the_clock"],
    );
}

#[test]
fn every_frame_of_many_deep_threads_is_counted() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", OPTIMISED);
    let _job = lone_rank(&sandbox, &["./awkward", "threads", "8", "10000"]);
    let stack = stack_where(&sandbox, |stack| stack["threads"] == 8 && resting(stack));
    let descents = list(&stack["frames"])
        .iter()
        .filter(|frame| frame["function"] == "descend");
    assert_eq!(
        descents
            .map(|frame| frame["times"].as_u64().unwrap())
            .sum::<u64>(),
        10_000
    );
}

#[test]
fn code_without_unwind_rules_ends_the_stack_and_says_so() {
    let sandbox = Sandbox::new();
    cc(
        &sandbox,
        "awkward.c",
        "awkward",
        &["-O2", "-fno-asynchronous-unwind-tables"],
    );
    let _job = lone_rank(&sandbox, &["./awkward", "rest"]);
    let stack = stack_where(&sandbox, resting);
    assert_eq!(functions(&stack), ["rest", "pause"]);
    assert_contains(
        stack["truncated"].as_str().unwrap(),
        &["awkward+0x", "no unwind information"],
    );
}

#[test]
fn an_unwind_rule_that_never_ends_is_given_up() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", OPTIMISED);
    let _job = lone_rank(&sandbox, &["./awkward", "endless"]);
    let stack = stack_where(&sandbox, resting);
    assert_contains(stack["truncated"].as_str().unwrap(), &["awkward+0x"]);
}

#[test]
fn a_rank_outlives_its_main_thread() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", OPTIMISED);
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "headless"]);
    wait_for(|| match states(&sandbox, pid) {
        states if states.contains('Z') => Ok(()),
        states => Err(states),
    });
    let stack = stack_where(&sandbox, resting);
    let line = line_of("awkward.c", "line: rest");
    assert_eq!(frame(&stack, "rest")["line"], line);
}
