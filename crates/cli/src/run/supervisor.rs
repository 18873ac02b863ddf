//! What `run` does while the job runs. Nothing that goes wrong here may end the job.

use std::process::ExitStatus;
use std::time::Duration;

use mpiscope_host::launch::{Launcher, RollCall, Wakeup, World, end_family, starter};
use mpiscope_host::remote::launches;
use mpiscope_inspect::model::Process;
use mpiscope_inspect::roll_call::Orders;

use super::absentees::{Absence, Absentees};
use super::hold::{self, Hold};
use super::watch::Watcher;
use super::{ENDED_BY_WATCH, notice};
use crate::{FAILURE, Result, output};

/// The time between roll calls while somebody waits for the next step, and otherwise.
const ALERT: Duration = Duration::from_millis(10);
const RELAXED: Duration = Duration::from_millis(100);
const HOSTS_AT_FULL_SPEED: usize = 4;

/// What the user has asked for.
pub struct Duties {
    pub hold: Option<Hold>,
    pub watch: Option<Watcher>,
    pub list_daemons: bool,
}

pub struct Supervisor {
    launcher: Launcher,
    roll_call: RollCall,
    absentees: Absentees,
    duties: Duties,
    /// Whether some world has been in the MPIR table, or never will be.
    has_settled: bool,
    /// Whether one launch of several was ended because it could never start.
    has_ended_a_launch: bool,
    abort_announced: bool,
}

/// How a job ended.
pub enum Ending {
    /// By itself.
    Launcher(ExitStatus),
    /// By itself, but one launch of several had to be ended, which gives this exit status.
    Flawed(u8),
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
            has_settled: false,
            has_ended_a_launch: false,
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
                let watch = self.duties.watch.as_ref();
                let wanted = self.is_awaited() || watch.is_some();
                self.absentees.sum_up(&self.roll_call, wanted, status);
                return Ok(match watch.is_some_and(Watcher::has_ended_a_launch) {
                    true => Ending::Flawed(ENDED_BY_WATCH),
                    false if self.has_ended_a_launch => Ending::Flawed(FAILURE),
                    false => Ending::Launcher(status),
                });
            }
            if (self.duties.watch.as_mut()).is_some_and(Watcher::has_condemned) {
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
            pause = match orders.hold && !self.has_settled {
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
            && let Some(watch) = &mut self.duties.watch
        {
            watch.begin(self.launcher.pid());
        }
    }

    fn orders(&self) -> Orders {
        // An early Enter waits for the listing, but not for one that may never come.
        let owes_listing = self.duties.hold.is_some() && !self.absentees.are_overdue();
        let awaits_table = (owes_listing || starter::being_debugged()) && !self.has_settled;
        Orders {
            hold: self.user_holds() || awaits_table,
            delay_abort: starter::being_debugged() && !self.abort_announced,
        }
    }

    /// Announces each world once all of its ranks are known, or it is clear that some never will
    /// be. Fails, having ended the job, if its only launch could never start.
    fn acquire(&mut self) -> Result<()> {
        while let Some(index) = self.roll_call.worlds().iter().position(World::is_whole) {
            let world = self.roll_call.take(index);
            self.settle(&world, Some(world.ranks().values().cloned().collect()));
        }
        if self.has_settled && self.roll_call.worlds().is_empty() {
            return Ok(());
        }
        let root = self.launcher.pid();
        let Some((index, absence)) = self.absentees.check(&self.roll_call, root) else {
            return Ok(());
        };
        let world = index.map(|index| self.roll_call.take(index));
        match absence {
            Absence::Gone => {}
            Absence::Unreached { launch, table } => {
                // With no rank to hold, and no script that may launch more, no Enter is due.
                if let Some(hold) = &self.duties.hold
                    && world.is_none()
                    && launch == root
                {
                    hold.release();
                }
                self.settle(&world.unwrap_or_default(), table);
            }
            Absence::Fatal { launch, reason } if launches(root).iter().any(|&it| it != launch) => {
                end_family(launch);
                notice(&reason);
                self.has_ended_a_launch = true;
            }
            Absence::Fatal { reason, .. } => {
                self.launcher.end_job();
                return Err(reason.into());
            }
        }
        Ok(())
    }

    /// Tells the debugger, the user and the watch of a world, whose processes are in `table`.
    fn settle(&mut self, world: &World, table: Option<Vec<Process>>) {
        match &table {
            Some(_) if self.duties.list_daemons => starter::announce_spawn(&world.daemons()),
            Some(ranks) => starter::announce_spawn(ranks),
            None => {}
        }
        let is_first = !std::mem::replace(&mut self.has_settled, true);
        let is_due = self.user_holds() || is_first && self.duties.hold.is_some();
        if is_due && !world.ranks().is_empty() {
            output::tell(&hold::listing(world.ranks().iter()));
        }
        if let Some(watch) = &self.duties.watch {
            watch.follow(table.unwrap_or_default());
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
