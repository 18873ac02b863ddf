//! What every part of a deadlock's explanation draws on, and adds to.

use mpiscope_inspect::model::WorldRank;
use rustc_hash::FxHashSet;

use super::Finding;
use super::counterparts::{NearMiss, never_started};
use super::knots::hopeless;
use crate::describe::Outline;
use crate::diagnosis::Scene;
use crate::diagnosis::needs::{Need, Subject};
use crate::diagnosis::release::Release;

/// How many of one rank's stuck operations are explained. Each may mean a search of its queues.
pub const MOST_PER_RANK: usize = 8;

/// A send, receive or probe that can never finish.
#[derive(Clone, Copy)]
pub struct Stuck<'s, 'a> {
    pub rank: WorldRank,
    pub need: &'s Need<'a>,
    pub outline: &'s Outline<'a>,
}

pub struct Inquiry<'s, 'a> {
    pub scene: &'s Scene<'a>,
    release: &'s Release<'s>,
    pub findings: Vec<Finding>,
    /// The receiver and sender of each near miss so far, which both ends may find.
    pairs: FxHashSet<(WorldRank, WorldRank)>,
}

impl<'s, 'a> Inquiry<'s, 'a> {
    pub fn new(scene: &'s Scene<'a>, release: &'s Release<'s>) -> Self {
        Self {
            scene,
            release,
            findings: Vec::new(),
            pairs: FxHashSet::default(),
        }
    }

    /// The needs that keep a rank stuck.
    pub fn needs(&self, rank: WorldRank) -> impl Iterator<Item = &'s Need<'a>> + use<'s, 'a> {
        let (scene, release) = (self.scene, self.release);
        let index = scene.snapshot().index_of(rank).into_iter();
        index.flat_map(move |index| hopeless(scene, release, index))
    }

    pub fn operations(&self, rank: WorldRank) -> impl Iterator<Item = Stuck<'s, 'a>> + use<'s, 'a> {
        self.needs(rank)
            .filter_map(move |need| match &need.subject {
                Subject::Operation(outline) => Some(Stuck {
                    rank,
                    need,
                    outline,
                }),
                Subject::Collective(_) => None,
            })
    }

    pub fn is_gone(&self, rank: WorldRank) -> bool {
        (self.scene.standing(rank)).is_some_and(|standing| standing.state.is_gone())
    }

    pub fn has_exited(&self, rank: WorldRank) -> bool {
        self.scene.directory.has_exited(rank)
    }

    pub fn near_miss(&self, stuck: Stuck<'s, 'a>) -> Option<NearMiss<'a>> {
        NearMiss::of(self.scene, stuck.need.view, stuck.outline)
    }

    pub fn report_miss(&mut self, miss: &NearMiss) {
        if self.pairs.insert((miss.receiver(), miss.sender())) {
            self.findings.push(miss.finding());
        }
    }

    /// Reports a persistent request that would have matched, and says whether there was one.
    pub fn report_unstarted(&mut self, stuck: Stuck<'s, 'a>) -> bool {
        let finding = never_started(self.scene, stuck.need.view, stuck.outline);
        finding.map(|finding| self.findings.push(finding)).is_some()
    }
}
