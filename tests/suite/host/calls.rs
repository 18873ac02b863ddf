//! The MPI call and the program's own line, in each language. The programs' comments say which.

use mpiscope_tests::{Background, Mpi, Sandbox, on_mpis, wait_for};
use serde_json::Value;

use super::{frame, functions, line_of, list, pids, source};

/// The call that a program's comment gives for each rank.
fn calls_in(name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(source(name)).unwrap();
    let call = |rank| {
        Some(
            text.split_once(&format!(" rank {rank}: "))?
                .1
                .split_whitespace()
                .next()?
                .to_owned(),
        )
    };
    (0..).map_while(call).collect()
}

/// Each rank's stack that is in MPI, once all are in the calls that the program's comments name.
pub fn await_calls(sandbox: &Sandbox, name: &str, job: &[&str]) -> Vec<Value> {
    wait_for(|| {
        let report = sandbox
            .mpiscope(&[&["stacks", "--format", "json"], job].concat())
            .json();
        let stack = |(rank, call): (usize, &String)| {
            let mut stacks = list(&report["stacks"]).iter();
            stacks
                .find(|stack| {
                    stack["ranks"] == rank.to_string().as_str() && stack["call"] == **call
                })
                .cloned()
        };
        let stacks: Option<_> = calls_in(name).iter().enumerate().map(stack).collect();
        stacks.ok_or_else(|| format!("{report:#}"))
    })
}

#[track_caller]
pub fn assert_lines(stacks: &[Value], name: &str) {
    for (rank, stack) in stacks.iter().enumerate() {
        let own = list(&stack["frames"])
            .iter()
            .rfind(|frame| frame["owner"] == "program")
            .unwrap();
        assert_eq!(own["file"].as_str(), source(name).to_str(), "{stack:#}");
        assert_eq!(
            own["line"],
            line_of(name, &format!(" rank {rank}: ")),
            "{stack:#}"
        );
        assert_eq!(stack["truncated"], Value::Null);
    }
}

/// Starts a program, and waits until each rank is in its call.
pub fn hang(mpi: Mpi, sandbox: &Sandbox, name: &str, flags: &[&str]) -> (Background, Vec<Value>) {
    let (program, ranks) = (mpi.compile_with(name, flags), calls_in(name).len());
    let mut job = Background::start(mpi.mpirun(sandbox, ranks).arg(program));
    pids(&mut job, ranks);
    (job, await_calls(sandbox, name, &[]))
}

fn c_is_named_through_inlining_and_tail_calls(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (_job, stacks) = hang(mpi, &sandbox, "calls.c", &["-g", "-O2"]);
    assert_lines(&stacks, "calls.c");
    assert_eq!(
        functions(&stacks[0]),
        ["main", "inlined_receive", "MPI_Recv"]
    );
    assert_eq!(functions(&stacks[1]), ["main", "tail_call", "MPI_Barrier"]);
}
on_mpis!(c_is_named_through_inlining_and_tail_calls: debian_openmpi, openmpi_5_0_11, debian_mpich, mpich_4_3_2);

fn a_stripped_program_still_has_its_calls(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (_job, stacks) = hang(mpi, &sandbox, "calls.c", &["-s", "-O1", "-fno-plt"]);
    let frames = stacks.iter().flat_map(|stack| list(&stack["frames"]));
    assert!(
        frames.into_iter().all(|frame| frame["line"].is_null()),
        "{stacks:#?}"
    );
}
on_mpis!(a_stripped_program_still_has_its_calls: debian_mpich);

fn cpp_is_demangled_and_its_headers_are_not_the_programs(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (_job, stacks) = hang(mpi, &sandbox, "cpp_calls.cc", &["-g", "-O2"]);
    assert_lines(&stacks, "cpp_calls.cc");
    assert_eq!(
        frame(&stacks[0], "halo::Grid<double>::exchange")["owner"],
        "program"
    );
}
on_mpis!(cpp_is_demangled_and_its_headers_are_not_the_programs: debian_openmpi);

fn each_fortran_binding_gives_the_c_name(mpi: Mpi) {
    for binding in ["-DBINDING=1", "-DBINDING=2", "-DBINDING=3"] {
        let sandbox = Sandbox::new();
        let (_job, stacks) = hang(mpi, &sandbox, "fortran_calls.F90", &["-g", "-O1", binding]);
        // gfortran 12 itself records the wrong line for some calls through a generic interface,
        // and the third rank's is one.
        assert_lines(&stacks[..2], "fortran_calls.F90");
        assert!(functions(&stacks[0]).ends_with(&["halo::exchange", "MPI_Recv"]));
    }
}
on_mpis!(each_fortran_binding_gives_the_c_name: debian_openmpi, debian_mpich);

fn mpi4py_gives_the_call(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut command = mpi.mpirun(&sandbox, 3);
    let mut job = Background::start(command.arg("/usr/bin/python3").arg(source("calls.py")));
    pids(&mut job, 3);
    for stack in await_calls(&sandbox, "calls.py", &[]) {
        assert_eq!(stack["truncated"], Value::Null);
    }
}
on_mpis!(mpi4py_gives_the_call: debian_openmpi);
