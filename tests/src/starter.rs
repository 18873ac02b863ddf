//! Launching through `mpiscope run`, and acquiring such a job as a debugger does.

use std::process::Command;

use crate::{Finished, product};

/// What gdb does as an MPIR client. The pause gives a rank that is not held time to speak.
const CLIENT: &str = r#"
set language c
break MPIR_Breakpoint
commands
  silent
  if MPIR_debug_state == 1
    set $rank = 0
    while $rank < MPIR_proctable_size
      set $entry = *(struct MPIR_PROCDESC *) &MPIR_proctable[$rank]
      printf "table %d %s %d %s\n", $rank, $entry.host_name, $entry.pid, $entry.executable_name
      set $rank = $rank + 1
    end
    shell sleep 0.2; echo resuming
  else
    printf "state %d: %s\n", MPIR_debug_state, MPIR_debug_abort_string
  end
  continue
end
starti
set var MPIR_being_debugged = MPIR_i_am_starter + MPIR_partial_attach_ok + 1
continue
"#;

/// Adds `mpiscope run OPTIONS --` under gdb to a command that runs gdb.
pub fn as_mpir_client<'a>(gdb: &'a mut Command, options: &[&str]) -> &'a mut Command {
    let script = product(&format!(
        "mpir-client-{:?}.gdb",
        std::thread::current().id()
    ));
    std::fs::write(&script, CLIENT).unwrap();
    gdb.args(["-q", "-nx", "-batch", "-x"])
        .arg(script)
        .arg("--args");
    gdb.arg(product("mpiscope"))
        .arg("run")
        .args(options)
        .arg("--")
}

/// What follows `prefix` in each line that has it, sorted.
pub fn lines_after(prefix: &str, text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.strip_prefix(prefix));
    let mut lines: Vec<_> = lines.map(str::to_owned).collect();
    lines.sort();
    lines
}

/// Runs gdb on a launch of whoami.c, checks the table and the gate, and returns the table.
#[track_caller]
pub fn acquire(gdb: &mut Command, ranks: usize) -> Vec<String> {
    let finished = Finished::run(gdb);
    let stdout = &finished.stdout;
    let (held, released) = stdout
        .split_once("resuming\n")
        .unwrap_or_else(|| panic!("{finished:?}"));
    assert!(!held.contains("I am"), "a rank was not held: {finished:?}");
    let table = lines_after("table ", held);
    assert_eq!(table.len(), ranks, "{finished:?}");
    assert_eq!(table, lines_after("I am ", released), "{finished:?}");
    assert!(released.contains("exited normally"), "{finished:?}");
    table
}
