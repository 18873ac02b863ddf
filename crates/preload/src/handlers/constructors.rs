//! New objects, and identities on which the members of a communicator agree without talking.

use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use mpiscope_inspect::model::{Group, WorldRank};
use mpiscope_inspect::recorder::table::{self, Collective, Doubt, ObjectKind, ObjectName};

use crate::abi::abi;
use crate::call::Call;
use crate::mpi::{self, OwnedGroup};
use crate::recorder::{Members, Scope, ScopeRef, registry, update};
use crate::signature::{Origin, Role};
use crate::trampoline::Word;

/// The whole job, against which other groups are translated. It lasts as long as MPI does.
static WORLD: OnceLock<OwnedGroup> = OnceLock::new();

/// The same on every rank, since they all run this library.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn communicator(handle: Word, identity: u64) -> table::Scope {
    table::Scope {
        kind: ObjectKind::Communicator,
        handle,
        identity,
        ..Default::default()
    }
}

fn members_of(handle: Word) -> Option<Arc<Members>> {
    let constants = &abi().constants;
    let world = match WORLD.get() {
        _ if handle == 0 || handle == constants.comm_null => return None,
        Some(world) => world,
        None => return None,
    };
    Members::of(handle, world)
}

fn adopt_job(world: OwnedGroup) -> Option<(u32, u32)> {
    let (rank, size) = world.place()?;
    let _ = WORLD.set(world);
    let record = &mut registry().record;
    (record.world_rank, record.world_size) = (rank.into(), size.into());
    Some((rank, size))
}

/// Adds the predefined communicators, and gives this process's rank and the job's size.
pub fn adopt_world() -> Option<(u32, u32)> {
    let constants = &abi().constants;
    let (rank, size) = adopt_job(OwnedGroup::of(constants.comm_world)?)?;
    let predefined = [
        (constants.comm_world, rank, Group::world(size)),
        (constants.comm_self, 0, Group::from_iter([WorldRank(rank)])),
    ];
    for (identity, (handle, rank, group)) in (0..).zip(predefined) {
        let name = mpi::communicator_name(handle);
        let record = table::Scope {
            name,
            ..communicator(handle, identity)
        };
        update().add_scope(Scope::new(
            record,
            Members::new(rank, [group, Group::default()]),
        ));
    }
    Some((rank, size))
}

/// Learns of the job from a new session, and gives this process's rank and the job's size.
pub fn adopt_session(session: Word) -> Option<(u32, u32)> {
    adopt_job(OwnedGroup::world_of(session)?)
}

/// Makes sure that a communicator is known, even if no wrapper saw it made. `None` if invalid.
#[cold]
pub fn adopt_unseen(handle: Word) -> Option<()> {
    if update().communicator(handle).is_none() {
        let members = members_of(handle)?;
        let foreign = members.peers().runs().any(|run| run.foreign_job.is_some());
        let doubt = if foreign {
            Doubt::Connected
        } else {
            Doubt::UnseenOrigin
        };
        let name = mpi::communicator_name(handle);
        let record = table::Scope {
            doubt,
            name,
            ..communicator(handle, hash((handle, members.rank)))
        };
        update().add_scope(Scope::new(record, members));
    }
    Some(())
}

/// Notes the object that a successful call on `parent` has made.
pub fn made(call: Call, parent: Option<ScopeRef>, collective: Option<Collective>) -> Option<()> {
    let signature = call.entry.signature;
    let (at, kind) = signature.makes?;
    // SAFETY: MPI has just written the handle.
    let handle = unsafe { abi().object_at(kind, call.word(at)) };
    if abi().is_predefined(kind, handle) {
        return None;
    }
    registry().add_object(kind, handle, call.site());
    let members = match kind {
        ObjectKind::Communicator if signature.origin != Origin::Copy => members_of(handle)?,
        ObjectKind::Communicator | ObjectKind::Window | ObjectKind::File => {
            Arc::clone(&parent?.members)
        }
        ObjectKind::Datatype => {
            update().forget_datatype(handle);
            return None;
        }
        _ => return None,
    };

    let label = label(call);
    let mut recorder = update();
    let (identity, doubt) = match signature.origin {
        Origin::Copy | Origin::Parent => {
            let parent = parent?;
            let inherited = Some(parent.record.doubt)
                .filter(|doubt| *doubt != Doubt::UnseenReceive && *doubt != Doubt::FailedCall);
            (
                hash((parent.record.identity, collective?.number)),
                inherited.unwrap_or_default(),
            )
        }
        Origin::Members => {
            let [local, remote] = &members.groups;
            let key = hash((local.min(remote), local.max(remote), &label));
            (
                hash((key, recorder.count_made_by_members(key))),
                Doubt::None,
            )
        }
        Origin::Connection => (hash((handle, members.rank)), Doubt::Connected),
    };
    let record = table::Scope {
        kind,
        doubt,
        parent: parent.map_or(0, |parent| parent.record.handle),
        name: ObjectName::new(if kind == ObjectKind::File {
            &label
        } else {
            &[]
        }),
        maker: call.entry.address(),
        ..communicator(handle, identity)
    };
    recorder.add_scope(Scope::new(record, members));
    Some(())
}

/// The tag or path that the call was given.
fn label(call: Call) -> Vec<u8> {
    match call.entry.signature.label {
        None => Vec::new(),
        Some((at, Role::Tag)) => call.int(at).to_le_bytes().to_vec(),
        // SAFETY: MPI has accepted the string.
        Some((at, _)) => unsafe { CStr::from_ptr(call.word(at) as *const _) }
            .to_bytes()
            .to_vec(),
    }
}
