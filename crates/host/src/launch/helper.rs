//! Running this program again, for work that must not be able to take the starter down.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeValLike;

/// Runs it to its end, and returns its output and the processor time that it took.
///
/// Signals for the job do not reach it, and it dies with the calling thread.
pub fn run_helper(arguments: &[String]) -> io::Result<(Output, Duration)> {
    let mut helper = Command::new("/proc/self/exe");
    helper.arg0("mpiscope").args(arguments);
    helper.stdin(Stdio::null()).process_group(0);
    let prepare = || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `prepare` makes two system calls, and neither allocates nor locks.
    unsafe { helper.pre_exec(prepare) };
    let before = time_of_children()?;
    let output = helper.output()?;
    Ok((output, time_of_children()?.saturating_sub(before)))
}

fn time_of_children() -> io::Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let microseconds = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(microseconds.cast_unsigned()))
}
