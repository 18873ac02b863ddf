//! Counting and timing calls by call site.

mod clock;
mod gather;
mod sites;
mod unwind;

use std::sync::atomic::{AtomicBool, Ordering};

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::switches::{DEFAULT_DEPTH, DEPTH, LEAKS, PROFILE};
use mpiscope_inspect::recorder::table::{self, Histograms, MAX_DEPTH, SIZE_CLASSES, Site, Volume};

pub use self::clock::{Calibration, now};
pub use self::gather::{gather, prepare_gathering};
use self::sites::Sites;
use crate::function::Entry;
use crate::recorder::{address_of, publish, registry};
use crate::thread::Thread;
use crate::trampoline::Frame;

/// Whether calls are being timed at present.
static RUNNING: AtomicBool = AtomicBool::new(false);

/// The value of a switch that is on.
fn switch(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && value != "0")
}

/// What the environment asks for.
pub fn requested() -> table::Profile {
    let (timing, leaks) = (switch(PROFILE).is_some(), switch(LEAKS).is_some());
    let depth = switch(DEPTH).and_then(|depth| depth.to_str()?.parse().ok());
    let depth = depth.unwrap_or(DEFAULT_DEPTH).clamp(1, MAX_DEPTH);
    table::Profile {
        timing: timing.into(),
        leaks: leaks.into(),
        depth: if timing || leaks { depth as u64 } else { 0 },
        ..Default::default()
    }
}

/// Starts the profile, if one is wanted and has not been started.
pub fn start(calibration: Calibration) {
    {
        let profile = &mut registry().record.profile;
        if profile.timing == 0 || profile.origin != 0 {
            return;
        }
        calibration.finish(profile);
    }
    set_running(true);
}

/// Pauses or resumes a profile that has started.
pub fn set_running(running: bool) {
    let profile = &mut registry().record.profile;
    if profile.origin == 0 || RUNNING.swap(running, Ordering::Relaxed) == running {
        return;
    }
    match running {
        true => profile.resumed = now(),
        false => profile.elapsed += now().saturating_sub(std::mem::take(&mut profile.resumed)),
    }
}

/// Ends the profile, leaving out the call that `thread` is making.
pub fn stop(thread: &mut Thread) {
    thread.record.call.began = 0;
    set_running(false);
}

/// One thread's part of the profile.
pub struct Profiler {
    sites: Sites,
    histograms: Histograms,
}

impl Profiler {
    /// Gives the calling thread's record a profiler, if call sites are kept.
    pub fn prepare(thread: &mut Thread) {
        let depth = registry().record.profile.depth as usize;
        if depth == 0 {
            return;
        }
        let profiler = thread.profiler.get_or_insert_with(|| {
            let histograms = [[Volume::default(); SIZE_CLASSES]; 2];
            Box::new(Self {
                sites: Sites::new(depth),
                histograms,
            })
        });
        profiler.sites.move_to_this_thread();
        thread.record.histograms = address_of(&profiler.histograms);
    }

    /// Notes where and when a call begins.
    #[inline(always)]
    pub fn begin(&mut self, thread: &mut table::Thread, frame: &Frame, entry: &'static Entry) {
        thread.call.site = self.sites.find(&mut thread.sites, frame, entry);
        if RUNNING.load(Ordering::Relaxed) {
            publish(&mut thread.call.began, now());
        }
    }
}

/// The site of the call that is being timed.
#[inline(always)]
fn site(thread: &mut Thread) -> &mut Site {
    let Address(site) = thread.record.call.site;
    // SAFETY: a timed call has a site, which belongs to its thread and is never freed.
    unsafe { &mut *(site as *mut Site) }
}

/// Keeps the compiler from turning two additions to memory into six vector instructions.
#[inline(always)]
fn keep_scalar() {
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// Charges a timed call to its site.
#[inline(always)]
pub fn end(thread: &mut Thread) {
    let ticks = now().saturating_sub(thread.record.call.began);
    publish(&mut thread.record.call.began, 0);
    let site = site(thread);
    site.total += ticks;
    keep_scalar();
    site.shortest = site.shortest.min(ticks);
    site.longest = site.longest.max(ticks);
    site.calls += 1;
}

/// Adds one message to a volume.
#[inline(always)]
pub fn add_to(volume: &mut Volume, bytes: u64) {
    volume.messages += 1;
    keep_scalar();
    volume.bytes = volume.bytes.wrapping_add(bytes);
}

/// Charges bytes to a timed call's site.
#[inline(always)]
pub fn count_bytes(thread: &mut Thread, bytes: u64) {
    let site = site(thread);
    site.bytes = site.bytes.wrapping_add(bytes);
}

#[inline(always)]
fn count_in_histogram(thread: &mut Thread, histogram: usize, bytes: u64) {
    count_bytes(thread, bytes);
    if let Some(profiler) = &mut thread.profiler {
        let class = (u64::BITS - bytes.leading_zeros()) as usize;
        add_to(&mut profiler.histograms[histogram][class], bytes);
    }
}

/// Counts a point-to-point message that a timed call sends.
#[inline(always)]
pub fn count_message(thread: &mut Thread, destination: Option<&mut Volume>, bytes: u64) {
    count_in_histogram(thread, 0, bytes);
    if let Some(destination) = destination {
        add_to(destination, bytes);
    }
}

/// Counts a timed call's contribution to a collective.
pub fn count_contribution(thread: &mut Thread, bytes: u64) {
    count_in_histogram(thread, 1, bytes);
}
