//! The processor's time-stamp counter, which is read with no system call, and its rate.

use std::time::{Duration, Instant, SystemTime};

use mpiscope_inspect::recorder::table::Profile;

/// Gives the rate to about one part in 100,000. `MPI_Init` nearly always takes longer.
const SHORTEST_CALIBRATION: Duration = Duration::from_millis(5);

/// The present tick.
#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// A tick and a reading of `clock` taken together: the closest of several tries.
fn simultaneous<T>(clock: fn() -> T) -> (u64, T) {
    let attempt = || {
        let (before, reading, after) = (now(), clock(), now());
        (after.wrapping_sub(before), before.midpoint(after), reading)
    };
    let closer = |best: (u64, u64, T), _| std::cmp::min_by_key(best, attempt(), |found| found.0);
    let (_, tick, reading) = (0..4).fold(attempt(), closer);
    (tick, reading)
}

/// A measurement of the counter's rate, made while MPI starts.
pub struct Calibration(u64, Instant);

impl Calibration {
    /// Begins it.
    pub fn begin() -> Self {
        let (tick, instant) = simultaneous(Instant::now);
        Self(tick, instant)
    }

    /// Ends it, and makes the present moment the profile's origin.
    pub fn finish(self, profile: &mut Profile) {
        std::thread::sleep(SHORTEST_CALIBRATION.saturating_sub(self.1.elapsed()));
        let end = Self::begin();
        let rate = end.0.saturating_sub(self.0) as f64 / (end.1 - self.1).as_secs_f64();
        profile.ticks_per_second = rate as u64;
        let (tick, date) = simultaneous(SystemTime::now);
        let since_1970 = date
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        (profile.origin, profile.origin_ns) = (tick, since_1970.as_nanos() as u64);
    }
}
