//! What `run` does while the job runs. Nothing that goes wrong here may end the job.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use mpiscope_host::launch::{Launcher, RollCall, Wakeup, starter};
use mpiscope_inspect::model::Process;
use mpiscope_inspect::roll_call::Orders;

use super::absentees::{Absence, Absentees};
use super::hold::{self, Hold};
use super::notice;
use crate::{Result, output};

/// The time between roll calls while somebody waits for the next step, and otherwise.
const ALERT: Duration = Duration::from_millis(10);
const RELAXED: Duration = Duration::from_millis(100);

pub struct Supervisor {
    pub launcher: Launcher,
    pub roll_call: RollCall,
    pub absentees: Absentees,
    pub hold: Option<Hold>,
    pub list_daemons: bool,
    /// The latest world that is in the MPIR table, or never will be.
    pub settled_world: Option<u32>,
    pub abort_announced: bool,
}

/// How a job ended.
pub enum Ending {
    /// By itself.
    Launcher(ExitStatus),
}

impl Supervisor {
    pub fn run(mut self) -> Result<Ending> {
        let mut pause = ALERT;
        let mut complained = false;
        loop {
            let wakeup = self.launcher.wait(pause, self.user_holds())?;
            if let Some(hold) = self.hold.as_ref().filter(|_| wakeup == Wakeup::UserSignal) {
                hold.release();
            }
            let start = Instant::now();
            let heard = self.roll_call.listen();
            let listening = start.elapsed();
            if let Wakeup::Ended(status) = wakeup {
                self.announce_abort();
                let wanted = self.hold.is_some() || starter::being_debugged();
                self.absentees
                    .sum_up(&self.roll_call, wanted && status.success());
                return Ok(Ending::Launcher(status));
            }
            self.acquire()?;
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
            pause = match orders.hold && self.settled_world.is_none() {
                true => ALERT.max(listening * 2),
                false => RELAXED.max(listening * 200),
            };
        }
    }

    fn user_holds(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| !hold.is_released())
    }

    fn orders(&self) -> Orders {
        let awaited = self.hold.is_some() || starter::being_debugged();
        Orders {
            hold: self.user_holds() || awaited && self.settled_world.is_none(),
            delay_abort: starter::being_debugged() && !self.abort_announced,
        }
    }

    /// Announces the latest world once all of its ranks are known, or it is clear that some never
    /// will be. Fails, having ended the job, if that could never start.
    fn acquire(&mut self) -> Result<()> {
        let worlds = self.roll_call.worlds();
        if self.settled_world == Some(worlds) {
            return Ok(());
        }
        let ranks = self.roll_call.ranks();
        let table = if self.roll_call.size() == u32::try_from(ranks.len()).ok() {
            Some(ranks.values().cloned().collect())
        } else {
            match self.absentees.check(&self.roll_call, self.launcher.pid()) {
                None => return Ok(()),
                Some(Absence::Fatal(reason)) => {
                    self.launcher.end_job();
                    return Err(reason.into());
                }
                Some(Absence::Unreached(processes)) => processes,
            }
        };
        self.settled_world = Some(worlds);
        self.show_held_ranks(worlds);
        if let Some(table) = table {
            self.publish(table);
        }
        Ok(())
    }

    fn show_held_ranks(&self, worlds: u32) {
        let ranks = self.roll_call.ranks();
        match &self.hold {
            Some(hold) if ranks.is_empty() => hold.release(),
            Some(_) if worlds == 1 => output::tell(&hold::listing(ranks.iter())),
            _ => {}
        }
    }

    fn publish(&self, ranks: Vec<Process>) {
        match self.list_daemons {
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
