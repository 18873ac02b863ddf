//! New objects, and identities on which the members of a communicator agree without talking.

use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use mpiscope_inspect::model::{Group, WorldRank};
use mpiscope_inspect::recorder::table::{self, Collective, Doubt, ObjectKind, ObjectName, Phase};

use crate::abi::abi;
use crate::call::Call;
use crate::mpi::{self, OwnedGroup};
use crate::recorder::{Members, Scope, ScopeRef, registry, update};
use crate::signature::{Origin, Role};
use crate::trampoline::Word;

/// The whole job, against which other groups are translated, after the session that each is from.
static WORLDS: Mutex<Vec<(Option<Word>, Arc<OwnedGroup>)>> = Mutex::new(Vec::new());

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
    if handle == 0 || handle == abi().constants.comm_null || !is_running() {
        return None;
    }
    let world = Arc::clone(
        &WORLDS
            .lock()
            .ok()?
            .iter()
            .max_by_key(|(owner, _)| owner.is_some())?
            .1,
    );
    Members::of(handle, &world)
}

/// Whether MPI may be asked about handles. If not, it should blame the program's call, not ours.
pub fn is_running() -> bool {
    !matches!(
        registry().record.phase,
        Phase::NotInitialized | Phase::Finalized
    )
}

/// Whether a session is open, and so may go on after `MPI_Finalize`.
pub fn has_sessions() -> bool {
    WORLDS
        .lock()
        .is_ok_and(|worlds| worlds.iter().any(|(owner, _)| owner.is_some()))
}

/// Frees what was made from a session that is about to end.
pub fn release_session(session: Word) {
    if let Ok(mut worlds) = WORLDS.lock() {
        worlds.retain(|(owner, _)| *owner != Some(session));
    }
}

fn adopt_job(session: Option<Word>, world: OwnedGroup) -> Option<(u32, u32)> {
    let (rank, size) = world.place()?;
    WORLDS.lock().ok()?.push((session, Arc::new(world)));
    let record = &mut registry().record;
    (record.world_rank, record.world_size) = (rank.into(), size.into());
    Some((rank, size))
}

/// Adds the predefined communicators, and gives this process's rank and the job's size.
pub fn adopt_world() -> Option<(u32, u32)> {
    let constants = &abi().constants;
    let (rank, size) = adopt_job(None, OwnedGroup::of(constants.comm_world)?)?;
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
    adopt_job(Some(session), OwnedGroup::world_of(session)?)
}

/// Makes sure that a communicator is known, even if no wrapper saw it made. `None` if invalid.
#[cold]
pub fn adopt_unseen(handle: Word) -> Option<()> {
    if update().communicator(handle).is_none() {
        let members = members_of(handle)?;
        let doubt = if members.include_strangers() {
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
    registry().add_object(kind, handle, call.word(at), call.site());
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
            // Tags fall into classes, so that the counts stay few however they change.
            const CLASSES: u64 = 1021;
            let by_tag = matches!(signature.label, Some((_, Role::Tag)));
            let parent = parent.filter(|_| by_tag);
            let key = hash((
                local.min(remote),
                local.max(remote),
                parent.map(|parent| parent.record.identity),
                hash(&label) % CLASSES,
            ));
            (
                hash((key, &label, recorder.count_made_by_members(parent, key))),
                if members.include_strangers() {
                    Doubt::Connected
                } else {
                    Doubt::None
                },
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
