//! Every command in poor conditions: no privileges, hostile names, a closed pipe, a full disk.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use mpiscope_tests::{Background, Finished, Mpi, REPORTS, Sandbox, product, repository};

use super::{assert_contains, pids, shell};

/// A user and a group. Debian has both from the start: `daemon` is 1, and `bin` is 2.
type Account = [u32; 2];
const OWNER: Account = [1, 1];

/// As the names in `odd_names.c`.
const ODD: &[u8] = b"odd\x1b[2J\xc2\x9b\"'<b>%n\xff\r\n";

fn mpiscope_as([user, group]: Account, sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command("setpriv");
    command.args([format!("--reuid={user}"), format!("--regid={group}")]);
    command.args(["--clear-groups", "./mpiscope"]);
    command
        .args(words.split(' '))
        .env("HOME", sandbox.directory());
    command
}

#[track_caller]
fn assert_inert(words: &str, output: &[u8]) {
    let text = str::from_utf8(output).unwrap();
    let commands = |c: char| c.is_control() && c != '\n';
    assert!(!text.contains(commands), "{words}: {text:?}");
    if words.ends_with("json") && !text.is_empty() {
        serde_json::from_str::<serde_json::Value>(text).unwrap();
    }
    assert!(
        !words.ends_with("html") || !text.contains("<b>%n"),
        "{text}"
    );
}

/// The output of a command that succeeds, and passes on no control character.
#[track_caller]
fn inert_answer(words: &str, command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{words}: {output:?}");
    assert_inert(words, &output.stdout);
    assert_inert("", &output.stderr);
    String::from_utf8(output.stdout).unwrap()
}

/// Nobody reads the output, and then there is no room for it.
#[track_caller]
fn assert_copes_with_lost_output(command: &mut Command) {
    let (_, closed) = std::io::pipe().unwrap();
    let unread = Finished::run(command.stdout(closed));
    assert!(unread.status.success(), "{command:?}: {unread:?}");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let error = Finished::run(command.stdout(full)).error();
    assert_contains(&error, &["cannot write", "No space left"]);
}

#[test]
#[cfg_attr(not(feature = "cluster"), ignore = "needs root, to be other users")]
fn an_ordinary_user_reads_only_that_users_job_and_odd_names_stay_text() {
    let (mpi, sandbox) = (Mpi::named("debian_openmpi"), Sandbox::new());
    let odd = |suffix: &str| {
        let name = [ODD, suffix.as_bytes()].concat();
        sandbox.directory().join(OsStr::from_bytes(&name))
    };
    // The checkout may lie where other users cannot go.
    std::fs::copy(mpi.compile("odd_names.c"), odd("")).unwrap();
    let products = product("").display().to_string();
    let copy = format!("cp {products}/{{mpiscope,libmpiscope_*.so}} .");
    shell(&sandbox, &format!("{copy}; chown daemon .; chmod 755 ."));
    let mut launch = mpiscope_as(OWNER, &sandbox, "run --profile --");
    launch.args(mpi.launcher(2)).envs(mpi.environment());
    let mut job = Background::start(launch.arg(odd("")));
    let pid = pids(&mut job, 2)[0];

    let as_owner = |words: &str| mpiscope_as(OWNER, &sandbox, words);
    inert_answer("", as_owner("snapshot -o").arg(odd(".saved")));
    inert_answer("", as_owner("install --prefix").arg(odd(".prefix")));
    let plugin = "queues --dll ./libmpiscope_msgq.so";
    assert_contains(&inert_answer("", &mut as_owner(plugin)), &["%n"]);
    for words in REPORTS {
        let live = !words.contains("--format");
        let mut command = as_owner(words);
        let answer = inert_answer(words, command.args((!live).then(|| odd(".saved"))));
        assert!(answer.contains("%n") || words.ends_with("dot"), "{answer}");
        assert_copes_with_lost_output(as_owner(words).arg(odd(".saved")));
    }

    let commands = "why,queues,stacks,handles,profile,ps,snapshot -o -";
    for words in commands.split(',') {
        for (account, remedy) in [([2, 2], "user daemon"), ([1, 2], "newgrp daemon")] {
            let mut command = mpiscope_as(account, &sandbox, &format!("{words} {pid}"));
            let error = Finished::run(&mut command).error();
            assert_contains(&error, &["not permitted", remedy]);
        }
    }
    let unnamed = Finished::run(&mut mpiscope_as([2, 2], &sandbox, "why")).error();
    assert_contains(&unnamed, &["no MPI job", "user and group"]);
    let missing = Finished::run(as_owner("why").arg(odd(".missing"))).error();
    assert_inert("", missing.as_bytes());
}

#[test]
fn a_full_disk_is_an_error_that_leaves_no_part_of_a_file() {
    let sandbox = Sandbox::new();
    let fill = "mkdir full; mount -t tmpfs -o size=4k,mode=700 none full; echo old >full/saved";
    shell(&sandbox, fill);
    let job = repository().join("fixtures/wrong_tag.snapshot");
    let mpiscope = |words: &str| {
        let mut command = sandbox.command(product("mpiscope"));
        command.args(words.split(' ')).env("MPISCOPE_DIR", "full");
        command
    };
    for command in [
        mpiscope("snapshot -o full/saved").arg(&job),
        &mut mpiscope("install --prefix full"),
        &mut mpiscope("run -- true"),
    ] {
        let error = Finished::run(command).error();
        assert_contains(&error, &["No space left", "help:"]);
    }
    let left = shell(&sandbox, "find full -type f -print -exec cat {} +");
    assert_eq!(left, "full/saved\nold\n");

    assert_copes_with_lost_output(mpiscope("snapshot -o -").arg(&job));
}
