//! What `run` does while the job runs. Nothing that goes wrong here may end the job.

use std::process::ExitStatus;
use std::time::Duration;

use mpiscope_host::launch::{Launcher, RollCall, Wakeup, starter};
use mpiscope_inspect::model::Process;
use mpiscope_inspect::roll_call::Orders;

use super::absentees::{Absence, Absentees};
use super::hold::{self, Hold};
use super::notice;
use super::watch::{Watch, Watcher};
use crate::{Result, output};

/// The time between roll calls while somebody waits for the next step, and otherwise.
const ALERT: Duration = Duration::from_millis(10);
const RELAXED: Duration = Duration::from_millis(100);
const HOSTS_AT_FULL_SPEED: usize = 4;

/// What the user has asked for.
pub struct Duties {
    pub hold: Option<Hold>,
    pub watch: Option<Watch>,
    pub list_daemons: bool,
}

pub struct Supervisor {
    launcher: Launcher,
    roll_call: RollCall,
    absentees: Absentees,
    duties: Duties,
    watcher: Option<Watcher>,
    /// The latest world that is in the MPIR table, or never will be.
    settled_world: Option<u32>,
    abort_announced: bool,
}

/// How a job ended.
pub enum Ending {
    /// By itself.
    Launcher(ExitStatus),
    /// By the watch.
    Deadlock,
}

impl Supervisor {
    pub fn new(
        launcher: Launcher,
        roll_call: RollCall,
        absentees: Absentees,
        duties: Duties,
    ) -> Self {
        Self {
            launcher,
            roll_call,
            absentees,
            duties,
            watcher: None,
            settled_world: None,
            abort_announced: false,
        }
    }

    pub fn run(mut self) -> Result<Ending> {
        let mut pause = ALERT;
        let mut complained = false;
        loop {
            let wakeup = self.launcher.wait(pause, self.user_holds())?;
            if let Some(hold) = self
                .duties
                .hold
                .as_ref()
                .filter(|_| wakeup == Wakeup::UserSignal)
            {
                hold.release();
            }
            let heard = self.roll_call.listen();
            if let Wakeup::Ended(status) = wakeup {
                self.announce_abort();
                let wanted = self.is_awaited() || self.watcher.is_some();
                self.absentees
                    .sum_up(&self.roll_call, wanted && status.success());
                return Ok(Ending::Launcher(status));
            }
            if self.watcher.as_mut().is_some_and(Watcher::has_condemned) {
                self.launcher.end_job();
                return Ok(Ending::Deadlock);
            }
            self.acquire()?;
            self.start_watching();
            self.announce_abort();

            let orders = self.orders();
            if let Err(error) = heard.and(self.roll_call.order(orders))
                && !std::mem::replace(&mut complained, true)
            {
                let directory = self.roll_call.directory().display();
                notice(&format!(
                    "cannot reach the ranks through {directory}: {error}"
                ));
            }
            // With thousands of nodes, listening is real work for a file server.
            let slowness = (self.roll_call.hosts() / HOSTS_AT_FULL_SPEED).clamp(1, 100) as u32;
            pause = match orders.hold && self.settled_world.is_none() {
                true => ALERT * slowness,
                false => RELAXED * slowness,
            };
        }
    }

    fn user_holds(&self) -> bool {
        self.duties
            .hold
            .as_ref()
            .is_some_and(|hold| !hold.is_released())
    }

    fn is_awaited(&self) -> bool {
        self.duties.hold.is_some() || starter::being_debugged()
    }

    /// Ranks that the user holds are not to be reported, nor stopped just as gdb attaches.
    fn start_watching(&mut self) {
        if !self.user_holds()
            && let Some(watch) = self.duties.watch.take()
        {
            self.watcher = Some(watch.begin(self.launcher.pid()));
            self.tell_watcher();
        }
    }

    fn tell_watcher(&self) {
        if let Some(watcher) = self
            .watcher
            .as_ref()
            .filter(|_| self.settled_world.is_some())
        {
            watcher.follow(self.whole_world().unwrap_or_default());
        }
    }

    fn whole_world(&self) -> Option<Vec<Process>> {
        let ranks = self.roll_call.ranks();
        let is_whole = self.roll_call.size()? as usize == ranks.len();
        is_whole.then(|| ranks.values().cloned().collect())
    }

    fn orders(&self) -> Orders {
        Orders {
            hold: self.user_holds() || self.is_awaited() && self.settled_world.is_none(),
            delay_abort: starter::being_debugged() && !self.abort_announced,
        }
    }

    /// Announces the latest world once all of its ranks are known, or it is clear that some never
    /// will be. Fails, having ended the job, if that could never start.
    fn acquire(&mut self) -> Result<()> {
        let worlds = self.roll_call.worlds();
        let is_settled = self.settled_world == Some(worlds);
        // Ranks that enter MPI_Init after that are of a script's next launch.
        if is_settled && self.roll_call.entering() == 0 {
            return Ok(());
        }
        let table = match (!is_settled).then(|| self.whole_world()).flatten() {
            Some(ranks) => Some(ranks),
            None => match self.absentees.check(&self.roll_call, self.launcher.pid()) {
                Some(Absence::Fatal(reason)) => {
                    self.launcher.end_job();
                    return Err(reason.into());
                }
                Some(Absence::Unreached(processes)) if !is_settled => processes,
                _ => return Ok(()),
            },
        };
        self.settled_world = Some(worlds);
        if let Some(table) = table {
            self.publish(table);
        }
        self.show_held_ranks(worlds);
        self.tell_watcher();
        Ok(())
    }

    fn show_held_ranks(&self, worlds: u32) {
        let ranks = self.roll_call.ranks();
        match &self.duties.hold {
            Some(hold) if ranks.is_empty() => hold.release(),
            Some(hold) if worlds == 1 || !hold.is_released() => {
                output::tell(&hold::listing(ranks.iter()))
            }
            _ => {}
        }
    }

    fn publish(&self, ranks: Vec<Process>) {
        match self.duties.list_daemons {
            true => starter::announce_spawn(&self.roll_call.daemons()),
            false => starter::announce_spawn(&ranks),
        }
    }

    fn announce_abort(&mut self) {
        if let Some(abort) = self
            .roll_call
            .take_abort()
            .filter(|_| !self.abort_announced)
        {
            let caller = abort
                .rank
                .map_or("a rank".into(), |rank| format!("rank {rank}"));
            let code = abort.code;
            starter::announce_abort(&format!("{caller} called MPI_Abort with error code {code}"));
            self.abort_announced = true;
        }
    }
}
