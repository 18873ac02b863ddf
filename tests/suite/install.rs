//! `mpiscope install`, and which plugin a debugger's lookup finds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, product, repository};

fn install(arguments: &[&str], path: &Path) -> Finished {
    Finished::run(
        Command::new(product("mpiscope"))
            .arg("install")
            .args(arguments)
            .arg(path),
    )
}

#[test]
fn everything_is_written_out_and_can_be_written_again() {
    let prefix = tempfile::tempdir().unwrap();
    let listed = install(&["--prefix"], prefix.path()).success();
    assert_eq!(install(&["--prefix"], prefix.path()).success(), listed);
    for path in listed.lines() {
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o644,
            "{path}"
        );
    }
    let read = |name: &str| fs::read(prefix.path().join(name)).unwrap();
    for library in ["msgq", "handles", "preload"].map(|name| format!("libmpiscope_{name}.so")) {
        assert!(read(&format!("lib/{library}")).starts_with(b"\x7fELF"));
    }
    for header in fs::read_dir(repository().join("include"))
        .unwrap()
        .flatten()
    {
        let installed = read(&format!(
            "include/mpiscope/{}",
            header.file_name().display()
        ));
        assert_eq!(installed, fs::read(header.path()).unwrap());
    }
    let text = |name| String::from_utf8(read(name)).unwrap();
    assert!(text("share/man/man1/mpiscope.1").contains(r"mpiscope\-run(1)"));
    assert!(text("share/man/man1/mpiscope-run.1").contains(r"\-\-hold"));
    assert!(text("share/bash-completion/completions/mpiscope").contains("--hold"));
    assert!(text("share/mpiscope/mpiscope-gdb.py").contains("mpiscope_gdb"));
    assert!(text("share/zsh/site-functions/_mpiscope").starts_with("#compdef mpiscope"));
}

#[test]
fn a_place_that_will_not_do_is_named() {
    let complaint = install(&["--prefix"], Path::new("/dev/null")).error();
    assert!(
        complaint.contains("cannot write /dev/null/lib/"),
        "{complaint}"
    );
    let empty = tempfile::tempdir().unwrap();
    let complaint = install(&["--openmpi"], empty.path()).error();
    assert!(
        complaint.contains("found no Open MPI library"),
        "{complaint}"
    );
}

fn a_debugger_is_led_to_our_plugin(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let prefix = mpi.prefix().display().to_string();
    let plugins = match mpi.release {
        Some(_) => format!("{prefix}/lib/openmpi"),
        None => format!(
            "/usr/lib/{}-linux-gnu/openmpi/lib/openmpi3",
            std::env::consts::ARCH
        ),
    };
    let shell = |script: &str| Finished::run(sandbox.command("sh").args(["-ec", script, &plugins]));
    // Only this sandbox sees what happens to the installation.
    shell(r#"cp -RL "$0" plugins; mount --bind plugins "$0""#).success();
    let contents = || shell(r#"cd "$0"; cksum libompi_dbg*"#).success();
    let stock = contents();

    let program = mpi.compile("whoami.c");
    let start = |mut launch: Command| {
        let mut job = Background::start(launch.arg(&program).arg("wait"));
        job.lines("I am ", 1);
        job.pid().to_string()
    };
    let loads_ours = |job: &str| {
        let finished = sandbox.mpiscope(&["queues", job, "--dll", "auto"]);
        let said = finished.stdout + &finished.stderr;
        let ours = said.contains("Plugin: mpiscope message queues");
        // Without debug information, the stock plugin fails before its name is shown.
        let theirs = said.contains("Plugin: Open MPI") || said.contains("is unable to find");
        assert_ne!(ours, theirs, "{said}");
        ours
    };
    let plain = start(mpi.mpirun(&sandbox, 1));
    assert!(!loads_ours(&plain));
    assert!(loads_ours(&start(mpi.run(&sandbox, &[], 1))));

    for _ in 0..2 {
        sandbox
            .mpiscope(&["install", "--openmpi", &prefix])
            .success();
        assert!(loads_ours(&plain));
    }
    for _ in 0..2 {
        sandbox
            .mpiscope(&["install", "--openmpi", &prefix, "--undo"])
            .success();
        assert_eq!(contents(), stock);
    }
    assert!(!loads_ours(&plain));

    let replace = || {
        sandbox
            .mpiscope(&["install", "--openmpi", &prefix])
            .success()
    };
    replace();
    shell(r#"echo newer >"$0/libompi_dbg_msgq.so""#).success();
    replace();
    assert!(
        contents().contains(stock.split(' ').next().unwrap()),
        "the first one was lost"
    );
}
on_mpis!(a_debugger_is_led_to_our_plugin: debian_openmpi, openmpi_5_0_11);

fn a_copy_of_an_installation_cannot_change_the_first(mpi: Mpi) {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("lib")).unwrap();
    let library = "lib/libmpi.so.40";
    fs::copy(mpi.prefix().join(library), copy.path().join(library)).unwrap();
    // With --undo, the shared installation is safe even if this guard is broken.
    let complaint = install(&["--undo", "--openmpi"], copy.path()).error();
    assert!(complaint.contains("which lies outside it"), "{complaint}");
}
on_mpis!(a_copy_of_an_installation_cannot_change_the_first: openmpi_4_1_6);
