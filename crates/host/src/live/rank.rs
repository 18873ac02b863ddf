//! Looks at one running rank, as the rule for a diagnosis requires.

use std::time::{Duration, Instant, SystemTime};

use mpiscope_inspect::model::{Look, Thread, Usage};

use super::address_space;
use super::stop::{self, Stopped};
use crate::look::{Capture, Reader};
use crate::proc::Proc;
use crate::space::AddressSpace;
use crate::{Error, Wanted};

/// How often to stop a rank again when a stop has torn one of MPI's lists.
const RETRIES: usize = 4;

/// How often to sample a call that has not been seen idle. In a stripped library, most of a wait
/// loop has no name to be known by.
const SAMPLES: usize = 60;

/// What a polling thread must have done, of either kind, to have noticed a message.
const BETWEEN_LOOKS: Usage = Usage {
    cpu_ns: 20_000_000,
    sleeps: 50,
};

/// Enough to have moved on from the last sample, and more than the stop itself is charged.
const BETWEEN_SAMPLES: Usage = Usage {
    cpu_ns: 200_000,
    sleeps: 4,
};

/// How long to wait for threads that want a processor, and for those that sleep.
const STARVED_PATIENCE: Duration = Duration::from_secs(10);
const WAKING_PATIENCE: Duration = Duration::from_millis(500);

/// A rank's process on this machine.
#[derive(Clone, Copy)]
pub struct LiveRank {
    pub process: Proc,
    /// When it began, which tells it from a later process with the same id.
    pub started: u64,
}

impl LiveRank {
    /// Its memory, without stopping it.
    pub fn space(self) -> Result<AddressSpace, Error> {
        let space = address_space(self.process);
        let space = space.map_err(|error| Error::of_process(self.process.0, error))?;
        self.check_alive().map(|()| space)
    }

    /// What was read from a process that was being killed is worthless.
    fn check_alive(self) -> Result<(), Error> {
        match self.process.stat() {
            Some(stat) if stat.started == self.started && !stat.has_exited() => Ok(()),
            _ => Err(Error::Exited(self.process.0)),
        }
    }

    /// Calls `read` while the rank is stopped, and says how long the stop took.
    pub fn while_stopped<T: Send>(
        self,
        read: impl FnOnce(&Stopped) -> T + Send,
    ) -> Result<(T, Duration), Error> {
        let outcome = stop::while_stopped(self.process, read)?;
        self.check_alive().map(|()| outcome)
    }

    pub fn capture(self, wanted: Wanted) -> Result<Capture, Error> {
        let space = self.space()?;
        space.open_all();
        let reader = Reader::new(&space, wanted);
        let is_torn = |capture: &Capture| capture.is_torn && !capture.look.stopped;
        until_whole(|| self.stop_and_read(&reader, wanted), is_torn)
    }

    fn stop_and_read(self, reader: &Reader<'_>, wanted: Wanted) -> Result<Capture, Error> {
        let (mut capture, paused) = self.while_stopped(|stopped| {
            let threads = wanted.stacks.then(|| stopped.thread_states());
            let mut capture = reader.capture(&threads.unwrap_or_default(), SystemTime::now());
            capture.look.stopped = stopped.was_stopped();
            if wanted.second_look {
                capture.look.io_bytes = self.process.io_bytes();
                let may_be_woken = self.process.handles_its_own_events();
                for thread in &mut capture.look.threads {
                    thread.parked &= !may_be_woken;
                    thread.usage = Proc(thread.id).usage();
                }
            }
            capture
        })?;
        capture.look.paused_us = paused.as_micros() as u64;
        Ok(capture)
    }

    /// Samples the stacks until each call that stays put has been seen idle, and then looks again,
    /// so that what was seen lies before the look that reports it.
    pub fn sample_until_idle(self, look: Look, wanted: Wanted) -> Result<Look, Error> {
        let is_busy = |thread: &&Thread| thread.stack.call.as_ref().is_some_and(|call| !call.idle);
        let mut busy: Vec<_> = look.threads.iter().filter(is_busy).cloned().collect();
        if busy.is_empty() || look.stopped {
            return Ok(look);
        }
        let stacks_alone = Wanted {
            stacks: true,
            second_look: true,
            ..Wanted::default()
        };
        let space = self.space()?;
        let reader = Reader::new(&space, stacks_alone);
        let (start, mut idle) = (Instant::now(), Vec::new());
        for _ in 0..SAMPLES {
            if start.elapsed() > STARVED_PATIENCE || !await_progress(&busy, BETWEEN_SAMPLES, start)
            {
                break;
            }
            let mut sample = self
                .stop_and_read(&reader, stacks_alone)?
                .describe()
                .threads;
            sample.retain(|now| busy.iter().any(|before| is_in_same_call(before, now)));
            idle.extend(sample.extract_if(.., |thread| !is_busy(&&*thread)));
            busy = sample;
        }
        if idle.is_empty() {
            return Ok(look);
        }
        let mut look = self.capture(wanted)?.describe();
        for thread in &mut look.threads {
            let was_idle = idle.iter().any(|before| is_in_same_call(before, thread));
            thread
                .stack
                .call
                .iter_mut()
                .for_each(|call| call.idle |= was_idle);
        }
        Ok(look)
    }
}

/// Reads again, a few times, while what was read `is_torn`.
pub fn until_whole<T>(
    read: impl Fn() -> Result<T, Error>,
    is_torn: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    for _ in 0..RETRIES {
        let value = read()?;
        if !is_torn(&value) {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    read()
}

/// Waits until the threads that `look` found in MPI have had time to notice a message.
pub fn let_run(look: &Look, since: Instant) {
    let in_mpi = look
        .threads
        .iter()
        .filter(|thread| thread.stack.call.is_some());
    if !look.stopped {
        await_progress(&in_mpi.cloned().collect::<Vec<_>>(), BETWEEN_LOOKS, since);
    }
}

/// Waits until any of the threads has done `enough`, and says whether one has. When several threads
/// wait in MPI, only one of them polls.
fn await_progress(threads: &[Thread], enough: Usage, since: Instant) -> bool {
    let has_run = |thread: &Thread| {
        let both = thread.usage.zip(Proc(thread.id).usage());
        both.is_some_and(|(before, now)| {
            now.cpu_ns >= before.cpu_ns + enough.cpu_ns
                || now.sleeps >= before.sleeps + enough.sleeps
        })
    };
    let is_runnable = |t: &Thread| Proc(t.id).stat().is_some_and(|stat| stat.state == b'R');
    while !threads.iter().any(has_run) {
        let waited = since.elapsed();
        let is_hopeless = waited > WAKING_PATIENCE && !threads.iter().any(is_runnable);
        if threads.iter().all(|t| t.usage.is_none()) || is_hopeless || waited > STARVED_PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_nanos(enough.cpu_ns / 4).max(Duration::from_millis(1)));
    }
    true
}

fn is_in_same_call(before: &Thread, now: &Thread) -> bool {
    let name = |thread: &Thread| Some(thread.stack.call.as_ref()?.name.clone());
    before.id == now.id
        && name(before) == name(now)
        && before.stack.program_frames().eq(now.stack.program_frames())
}
