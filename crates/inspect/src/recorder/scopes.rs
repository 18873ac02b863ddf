//! Communicators, windows and files, with their ledgers.

use rustc_hash::FxHashMap;

use super::reader::{Reader, corrupt};
use super::table::{self, Array, Doubt, ObjectKind, RECENT, Scope, Transfer, tag_class};
use crate::Address;
use crate::error::Result;
use crate::model::{
    Collective, Communicator, ContextId, Group, Hidden, HiddenPurpose, Ledger, LocalRank, Queue,
    Run, TagClass, Tally, Traffic,
};

/// Keeps the recorder's identities apart from any that a library uses.
const CONTEXT_BASE: u64 = u64::from_be_bytes(*b"recorded");

/// The scopes, in the order of their making.
pub(super) struct Scopes {
    entries: Vec<Entry>,
    by_address: FxHashMap<Address, usize>,
}

pub(super) struct Entry {
    pub communicator: Communicator,
    pub serial: u64,
    pub freed: bool,
    /// The function that made it, unless it is predefined.
    pub maker: Option<String>,
}

impl Scopes {
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn get(&mut self, address: Address) -> Option<&mut Entry> {
        self.entries.get_mut(*self.by_address.get(&address)?)
    }

    /// Adds a send in progress to its ledger, as the recorder will when the call returns.
    pub fn count_send(&mut self, send: &Transfer) {
        let Some(Entry { communicator, .. }) = self.get(send.scope) else {
            return;
        };
        let peer = u32::try_from(send.peer).ok();
        let peer = peer.filter(|&peer| peer < communicator.peers().size());
        let (Some(peer), Some(ledger)) = (peer.map(LocalRank), &mut communicator.ledger) else {
            return;
        };
        let (tag, classes) = (send.tag as i32, Vec::new());
        let traffic = sorted_entry(&mut ledger.traffic, Traffic { peer, classes }, |it| it.peer);
        let unused = TagClass {
            class: tag_class(tag) as u32,
            ..Default::default()
        };
        let class = sorted_entry(&mut traffic.classes, unused, |it| it.class);
        class.sent.add(1, tag);
        (class.last_tag, class.last_bytes) = (tag, send.bytes());
    }

    /// The communicators that the program has or still uses, then the rest.
    pub fn into_communicators(self) -> (Vec<Communicator>, Vec<Communicator>) {
        let (mut shown, mut others) = (Vec::new(), Vec::new());
        for Entry {
            communicator,
            freed,
            ..
        } in self.entries
        {
            let queues = [&communicator.sends, &communicator.receives];
            let in_use = queues
                .into_iter()
                .filter_map(Queue::operations)
                .any(|queue| !queue.is_empty());
            match communicator.hidden.is_none()
                && (!freed || in_use || !communicator.collectives.is_empty())
            {
                true => shown.push(communicator),
                false => others.push(communicator),
            }
        }
        (shown, others)
    }
}

/// The item with the key of `new`, which is added if there is none.
fn sorted_entry<T, K: Ord>(items: &mut Vec<T>, new: T, key: fn(&T) -> K) -> &mut T {
    match items.binary_search_by_key(&key(&new), key) {
        Ok(at) => &mut items[at],
        Err(at) => items.insert_mut(at, new),
    }
}

impl Reader<'_> {
    pub fn scopes(&self) -> Result<Scopes> {
        let mut records: Vec<(Address, Scope)> =
            self.pointees("a recorded communicator", self.communication.scopes)?;
        records.sort_by_key(|(_, scope)| scope.serial);
        let mut groups = FxHashMap::default();
        let mut group = |runs: Array| -> Result<Group> {
            if let Some(known) = groups.get(&runs.address).filter(|_| runs.length > 0) {
                return Ok(Group::clone(known));
            }
            let group = self.group(runs)?;
            groups.insert(runs.address, group.clone());
            Ok(group)
        };
        let mut entries = Vec::new();
        for (address, scope) in &records {
            let (local, remote) = (group(scope.group)?, group(scope.remote_group)?);
            if scope.rank >= local.size().into() {
                return Err(corrupt("a recorded communicator", *address));
            }
            let communicator = self.communicator(
                scope,
                local,
                Some(remote).filter(|remote| remote.size() > 0),
            )?;
            entries.push(Entry {
                communicator,
                serial: scope.serial,
                freed: scope.freed != 0,
                maker: scope
                    .maker
                    .non_null()
                    .map(|name| self.function(name))
                    .transpose()?,
            });
        }
        let by_address = records
            .iter()
            .map(|(address, _)| *address)
            .zip(0..)
            .collect();
        Ok(Scopes {
            entries,
            by_address,
        })
    }

    fn group(&self, runs: Array) -> Result<Group> {
        const WHAT: &str = "a recorded group";
        let convert = |run: table::Run| {
            Some(Run {
                first: run.first.try_into().ok()?,
                stride: run.stride.try_into().ok()?,
                count: run.count.try_into().ok()?,
                foreign_job: (run.foreign != 0).then_some(0),
            })
        };
        let converted: Option<Vec<Run>> =
            self.array(WHAT, runs)?.into_iter().map(convert).collect();
        converted
            .and_then(|runs| runs.try_into().ok())
            .ok_or(corrupt(WHAT, runs.address))
    }

    fn communicator(
        &self,
        scope: &Scope,
        group: Group,
        remote_group: Option<Group>,
    ) -> Result<Communicator> {
        let purpose = match scope.kind {
            ObjectKind::Window => Some(HiddenPurpose::Window),
            ObjectKind::File => Some(HiddenPurpose::File),
            _ => None,
        };
        let given = scope.name.decode();
        let named = !given.is_empty();
        // The identity makes the name the same on every member.
        let name = match scope.maker.non_null() {
            _ if named => given,
            Some(maker) => format!("{} #{:04x}", self.function(maker)?, scope.identity >> 48),
            None => "unnamed".to_owned(),
        };
        let peers = remote_group.as_ref().unwrap_or(&group).size();
        Ok(Communicator {
            handle: Address(scope.handle),
            context: ContextId(CONTEXT_BASE, scope.identity),
            name,
            named,
            rank: LocalRank(scope.rank as u32),
            group,
            remote_group,
            hidden: purpose.map(|purpose| Hidden {
                purpose,
                parent: Some(Address(scope.parent)),
            }),
            sends: Queue::Exact(Vec::new()),
            receives: Queue::Exact(Vec::new()),
            unexpected: Queue::Unknown,
            channels: None,
            collectives: Vec::new(),
            ledger: Some(self.ledger(scope, peers)?),
        })
    }

    fn ledger(&self, scope: &Scope, peers: u32) -> Result<Ledger> {
        const WHAT: &str = "a recorded channel";
        let mut traffic = Vec::new();
        for (address, channel) in self.pointees::<table::Channel>(WHAT, scope.channels)? {
            let peer = u32::try_from(channel.peer)
                .ok()
                .filter(|&peer| peer < peers);
            let classes = channel
                .classes
                .iter()
                .zip(0..)
                .map(|(counts, class)| TagClass {
                    class,
                    sent: counts.sent,
                    received: counts.received,
                    last_tag: counts.last_tag as i32,
                    last_bytes: counts.last_bytes,
                });
            let used = |class: &TagClass| [class.sent, class.received] != [Tally::default(); 2];
            let peer = LocalRank(peer.ok_or(corrupt(WHAT, address))?);
            traffic.push(Traffic {
                peer,
                classes: classes.filter(used).collect(),
            });
        }
        traffic.sort_by_key(|traffic| traffic.peer);

        let numbers = scope.collectives.saturating_sub(RECENT as u64)..scope.collectives;
        let recent =
            numbers.map(|before| self.collective(&scope.recent[(before as usize + 1) % RECENT]));
        let unmodelled = match scope.doubt {
            Doubt::None => None,
            Doubt::UnseenOrigin => Some("it was made by a call that the recorder does not follow"),
            Doubt::Connected => Some("it was made by connecting to other processes"),
            Doubt::FailedCall => Some("a call on it returned an error"),
            Doubt::UnseenReceive => Some("a request on it was given up, or ended with no status"),
        };
        Ok(Ledger {
            id: scope.serial,
            collectives: scope.collectives,
            recent: recent.collect::<Result<_>>()?,
            traffic,
            unmodelled: unmodelled.map(|why| {
                format!("the recorder's counts on its communicator cannot be trusted: {why}")
            }),
        })
    }

    pub fn collective(&self, record: &table::Collective) -> Result<Collective> {
        Ok(Collective {
            number: record.number,
            function: self.function(record.function)?,
            root: record.root.try_into().ok().map(LocalRank),
            needs_everyone: record.needs_everyone != 0,
        })
    }
}
