//! Lines and types, wherever debug information is kept and whatever has become of the files.

use mpiscope_inspect::{Address, Target};
use mpiscope_tests::{Background, Finished, Sandbox, product};
use serde_json::Value;

use super::{UNPRIVILEGED, cc, frame, line_of, list, lone_rank, shell, source};

/// Types are sought only in MPI's libraries, so this one is named like them.
const LIBRARY: &str = "mca_typed.so";

const SPLIT: &str = "objcopy --only-keep-debug $so $so.debug; strip $so";

fn start(sandbox: &Sandbox, flags: &[&str], preparation: &str) -> (Background, u32) {
    cc(sandbox, "awkward.c", "awkward", &["-g", "-O1"]);
    let flags = [&["-g", "-O1", "-shared", "-fPIC"], flags].concat();
    cc(sandbox, "typed_library.c", LIBRARY, &flags);
    shell(sandbox, &format!("so={LIBRARY}; {preparation}"));
    let words = ["./awkward", "library", &format!("./{LIBRARY}")];
    lone_rank(sandbox, &[&UNPRIVILEGED[..], &words].concat())
}

fn stack(sandbox: &Sandbox) -> Value {
    let mut command = sandbox.command(UNPRIVILEGED[0]);
    command.args(&UNPRIVILEGED[1..]).arg(product("mpiscope"));
    command.args(["stacks", "--all", "--format", "json"]);
    let report = Finished::run(command.env("MPISCOPE_DEBUG_PATH", "store")).json();
    list(&report["stacks"])[0].clone()
}

fn assert_line(sandbox: &Sandbox) {
    let line = line_of("typed_library.c", "line: call_back");
    assert_eq!(frame(&stack(sandbox), "call_back")["line"], line);
}

/// Compares what DWARF says with what the compiler put in the library.
fn assert_types(pid: u32) {
    let check = |target: &mpiscope_host::AddressSpace| {
        let mut words = [[0; 8]; 4];
        let layout: Address = target.symbol("shape_layout").unwrap();
        target.read(layout, words.as_flattened_mut()).unwrap();
        for name in ["shape_t", "shape_tag"] {
            let offset = |path| target.member_offset(name, path);
            let found = [
                target.type_size(name),
                offset("extent"),
                offset("extent.grid.columns"),
                offset("corner.y"),
            ];
            assert_eq!(found, words.map(|word| Some(usize::from_ne_bytes(word))));
            assert_eq!(
                [offset("width"), offset("flag"), offset("kind.x")],
                [None; 3]
            );
        }
        assert_eq!(target.type_size("only_declared"), None);
    };
    mpiscope_host::while_stopped(pid, check).unwrap();
}

fn assert_found(flags: &[&str], preparation: &str) {
    let sandbox = Sandbox::new();
    let (_job, pid) = start(&sandbox, flags, preparation);
    assert_line(&sandbox);
    assert_types(sandbox.outer_pid(pid));
}

#[test]
fn in_compressed_sections_and_old_dwarf() {
    assert_found(&["-gz"], "");
    assert_found(&["-gdwarf-2", "-gstrict-dwarf"], "");
}

#[test]
fn by_debug_link_with_only_a_checksum() {
    let link = format!(
        "{SPLIT}; objcopy --add-gnu-debuglink=$so.debug $so; mkdir .debug; mv $so.debug .debug"
    );
    assert_found(&["-Wl,--build-id=none"], &link);
}

#[test]
fn in_a_directory_whose_name_has_a_newline() {
    assert_found(&[], "mkdir $'a\\nb'; mv $so a?b; ln -s a?b/$so");
}

#[test]
fn in_a_later_unit_with_or_without_an_index_or_references_between_units() {
    for (flag, removed) in [
        ("-O1", ".none"),
        ("-gdwarf64", ".none"),
        ("-flto", ".none"),
        ("-O1", ".debug_aranges"),
    ] {
        let sandbox = Sandbox::new();
        let second = source("awkward.c").display().to_string();
        cc(&sandbox, "typed_library.c", "both", &["-g", flag, &second]);
        shell(&sandbox, &format!("objcopy -R {removed} both"));
        let _job = lone_rank(
            &sandbox,
            &[&UNPRIVILEGED[..], &["./both", "signal"]].concat(),
        );
        let line = line_of("awkward.c", "line: fault");
        let stack = stack(&sandbox);
        assert_eq!(frame(&stack, "take_signal_on_another_stack")["line"], line);
        assert_eq!(frame(&stack, "_start")["line"], Value::Null);
    }
}

#[test]
fn by_build_id() {
    let sandbox = Sandbox::new();
    let file = format!(
        "{SPLIT}; mkdir -p store/.build-id/ab; mv $so.debug store/.build-id/ab/cdef01.debug"
    );
    let _job = start(&sandbox, &["-Wl,--build-id=0xabcdef01"], &file);
    assert_line(&sandbox);
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs dwz, which tests/run installs"
)]
fn shared_by_dwz() {
    let share = "cp $so.debug twin.debug; dwz -m common.debug -r $so.debug twin.debug; test -s common.debug";
    assert_found(
        &[],
        &format!("{SPLIT}; {share}; objcopy --add-gnu-debuglink=$so.debug $so"),
    );
}

#[test]
fn never_from_the_debug_file_of_another_build() {
    let sandbox = Sandbox::new();
    cc(
        &sandbox,
        "typed_library.c",
        "other.so",
        &["-g", "-O0", "-shared", "-fPIC"],
    );
    let stale =
        format!("{SPLIT}; objcopy --add-gnu-debuglink=$so.debug $so; cp other.so $so.debug");
    let _job = start(&sandbox, &[], &stale);
    assert_eq!(frame(&stack(&sandbox), "call_back")["line"], Value::Null);
}

#[test]
fn rebuilding_during_the_job_never_gives_the_new_lines() {
    let sandbox = Sandbox::new();
    let _job = start(&sandbox, &[], "");
    shell(&sandbox, &format!("rm awkward {LIBRARY}"));
    cc(&sandbox, "sensitive.c", "awkward", &["-g"]);
    cc(
        &sandbox,
        "typed_library.c",
        LIBRARY,
        &["-g", "-O0", "-shared", "-fPIC"],
    );
    let stack = stack(&sandbox);
    // The program is still open to its owner. The library is left only in the rank's memory.
    assert_eq!(
        frame(&stack, "rest")["line"],
        line_of("awkward.c", "line: rest")
    );
    assert_eq!(frame(&stack, "call_back")["line"], Value::Null);
    assert_eq!(stack["frames"][0]["function"], "_start");
}
