//! What it takes to run a command.

use std::process::{Command, Stdio};
use std::time::Instant;

/// The cost of one run, with that of the children that it waited for.
#[derive(Clone, Copy)]
pub struct Cost {
    /// From its start to its end.
    pub seconds: f64,
    /// Processor time outside the kernel.
    pub user_seconds: f64,
    /// The most memory that one process held. A child begins with its parent's figure.
    pub peak_mib: i64,
}

impl Cost {
    /// Runs a command, which must succeed, and throws its output away.
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    pub fn of(command: &mut Command) -> Self {
        let start = Instant::now();
        let child = command.stdout(Stdio::null()).spawn().unwrap();
        let mut status = -1;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to locals.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
            usage
        };
        assert_eq!(status, 0, "{command:?}");
        Self {
            seconds: start.elapsed().as_secs_f64(),
            user_seconds: usage.ru_utime.tv_sec as f64 + usage.ru_utime.tv_usec as f64 / 1e6,
            peak_mib: usage.ru_maxrss >> 10,
        }
    }
}

/// The middle one of some measurements.
pub fn median(measurements: impl IntoIterator<Item = f64>) -> f64 {
    let mut all = Vec::from_iter(measurements);
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

/// Measures at least this often, and goes on until a second has passed.
pub fn repeatedly<T>(at_least: usize, mut measure: impl FnMut() -> T) -> impl Iterator<Item = T> {
    let start = Instant::now();
    let runs = (0..).take_while(move |&run| run < at_least || start.elapsed().as_secs() < 1);
    runs.map(move |_| measure())
}
