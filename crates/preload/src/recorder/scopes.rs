//! All the communicators, windows and files, by handle.

use std::collections::VecDeque;
use std::ptr::NonNull;

use mpiscope_inspect::recorder::table::ObjectKind;
use rustc_hash::FxHashMap;

use super::{Recorder, Scope, ScopeRef, array_of};
use crate::abi::abi;
use crate::trampoline::Word;

/// How many freed scopes are kept, for the sake of peers that are still stuck on one.
const KEPT_FREED: usize = 8;

#[derive(Default)]
pub(super) struct Scopes {
    latest_communicator: Option<(Word, ScopeRef)>,
    live: FxHashMap<(ObjectKind, Word), ScopeRef>,
    freed: VecDeque<ScopeRef>,
    all: Vec<ScopeRef>,
    made: u64,
    /// How many communicators have been made from their members alone, by members and tag.
    made_by_members: FxHashMap<u64, u64>,
}

impl Recorder {
    /// The communicator with this handle, which need not be masked.
    #[inline(always)]
    pub fn communicator(&mut self, handle: Word) -> Option<ScopeRef> {
        match self.scopes.latest_communicator {
            Some((latest, scope)) if latest == handle => Some(scope),
            _ => self.switch_communicator(handle),
        }
    }

    #[inline(never)]
    fn switch_communicator(&mut self, handle: Word) -> Option<ScopeRef> {
        let scope = self.scope(ObjectKind::Communicator, handle & abi().handle_mask)?;
        self.scopes.latest_communicator = Some((handle, scope));
        Some(scope)
    }

    /// The scope of this kind with this handle.
    pub fn scope(&self, kind: ObjectKind, handle: Word) -> Option<ScopeRef> {
        self.scopes.live.get(&(kind, handle)).copied()
    }

    /// Adds a scope. If its handle is in use, its holder was freed where we could not see.
    pub fn add_scope(&mut self, mut scope: Scope) {
        let key = (scope.record.kind, scope.record.handle);
        if let Some(stale) = self.scope(key.0, key.1) {
            self.free_scope(stale);
        }
        let scopes = &mut self.scopes;
        scopes.made += 1;
        (scope.record.serial, scope.index) = (scopes.made, scopes.all.len());
        let scope = ScopeRef(NonNull::from(Box::leak(Box::new(scope))));
        scopes.live.insert(key, scope);
        scopes.all.push(scope);
        self.record.scopes = array_of(&scopes.all);
    }

    /// Notes that the program has freed a scope.
    pub fn free_scope(&mut self, mut scope: ScopeRef) {
        if std::mem::replace(&mut scope.record.freed, 1) != 0 {
            return;
        }
        let scopes = &mut self.scopes;
        scopes.latest_communicator = None;
        scopes
            .live
            .remove(&(scope.record.kind, scope.record.handle));
        scopes.freed.push_back(scope);
        // Two for each one added, so that those which were in use for a while go too.
        for _ in 0..scopes.freed.len().saturating_sub(KEPT_FREED).min(2) {
            match scopes.freed.pop_front() {
                Some(oldest) if oldest.users == 0 => scopes.discard(oldest),
                in_use => scopes.freed.extend(in_use),
            }
        }
        self.record.scopes = array_of(&scopes.all);
    }

    /// Counts a communicator made from its members alone, and gives its number among those alike.
    pub fn count_made_by_members(
        &mut self,
        mut parent: Option<ScopeRef>,
        members_and_tag: u64,
    ) -> u64 {
        // Counts that a parent keeps end with it.
        let counts = match &mut parent {
            Some(parent) => &mut parent.made_by_members,
            None => &mut self.scopes.made_by_members,
        };
        let count = counts.entry(members_and_tag).or_default();
        *count += 1;
        *count
    }
}

impl Scopes {
    fn discard(&mut self, scope: ScopeRef) {
        self.all.swap_remove(scope.index);
        if let Some(moved) = self.all.get_mut(scope.index) {
            moved.index = scope.index;
        }
        // SAFETY: it came from a box, and is now in no list and has no users.
        drop(unsafe { Box::from_raw(scope.0.as_ptr()) });
    }
}
