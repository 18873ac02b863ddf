//! Ranks that never ran, for sizes and moments that no test job can provide.

use std::sync::{Arc, LazyLock};

use mpiscope_inspect::Address;
use mpiscope_inspect::model::*;
use mpiscope_report::snapshot::{Job, Snapshot};
use serde_json::{Value, from_value, json};

/// The tag of Open MPI's barrier.
const BARRIER_TAG: i32 = -16;

/// One rank, to be put into some state and then looked at.
#[derive(Clone)]
pub struct Simulated {
    rank: u32,
    /// How it looks. The first communicator is the world.
    pub look: Look,
}

fn frame(function: &str, owner: &str) -> Value {
    json!({ "function": function, "module": "lib.so", "offset": 4096, "owner": owner })
}

/// A rank of Open MPI on ob1, with its usual communicators and helper threads.
static PROTOTYPE: LazyLock<Look> = LazyLock::new(|| {
    let communicator = |number: u64, name| {
        let empty = json!({ "exact": [] });
        json!({
            "handle": number + 1, "context": [number, 0], "name": name, "rank": 0, "group": [],
            "sends": empty, "receives": empty, "unexpected": empty, "channels": [],
        })
    };
    let thread = |id: u32, frames: &[(&str, &str)]| {
        let frames: Vec<_> = frames
            .iter()
            .map(|(name, owner)| frame(name, owner))
            .collect();
        let usage = json!({ "cpu_ns": 0, "sleeps": 0 });
        json!({ "id": id, "usage": usage, "stack": { "frames": frames, "helper": id > 1 } })
    };
    let helper = [
        ("epoll_wait", "system"),
        ("progress_engine", "mpi"),
        ("clone3", "system"),
    ];
    let main = [
        ("exchange", "program"),
        ("main", "program"),
        ("_start", "system"),
    ];
    let state = json!({
        "library": "Open MPI 5.0.11", "phase": "running", "thread_level": "single",
        "communicators": [communicator(0, "MPI_COMM_WORLD"), communicator(1, "MPI_COMM_SELF")],
    });
    let threads = [thread(1, &main), thread(2, &helper), thread(3, &helper)];
    let look =
        json!({ "time_ms": 0, "paused_us": 200, "threads": threads, "mpi": { "Ok": state } });
    from_value(look).unwrap()
});

impl Simulated {
    /// A rank outside MPI, in a job of `size` ranks.
    pub fn new(rank: u32, size: u32) -> Self {
        let mut new = Self {
            rank,
            look: PROTOTYPE.clone(),
        };
        new.state().world_rank = Some(WorldRank(rank));
        new.state().communicators[1].group = Group::from_iter([WorldRank(rank)]);
        new.world().group = Group::world(size);
        new.world().rank = LocalRank(rank);
        new
    }

    /// Its MPI library's state.
    pub fn state(&mut self) -> &mut MpiState {
        self.look.mpi.as_mut().unwrap()
    }

    /// Its `MPI_COMM_WORLD`.
    pub fn world(&mut self) -> &mut Communicator {
        &mut self.state().communicators[0]
    }

    /// Puts it in an MPI call, idle, at a line of `solver.c`.
    pub fn calling(mut self, name: &str, line: u32) -> Self {
        let stack = &mut self.look.threads[0].stack;
        let mut caller = Frame::clone(&stack.frames[0]);
        let library = |function: &str| Frame {
            function: Some(function.to_owned()),
            owner: Owner::Mpi,
            ..caller.clone()
        };
        let inner = ["opal_progress", "ompi_request_wait_completion", name].map(library);
        let file = "solver.c".to_owned();
        caller.location = Some(Location { file, line });
        stack
            .frames
            .splice(..1, inner.into_iter().chain([caller]).map(Arc::new));
        stack.call = from_value(json!({ "name": name, "idle": true })).unwrap();
        self
    }

    /// Adds a pending operation on the world, which `adjust` may change.
    pub fn with(
        mut self,
        kind: OperationKind,
        peer: Option<u32>,
        tag: i32,
        adjust: impl FnOnce(&mut Operation),
    ) -> Self {
        let peer = peer.map_or(Peer::Any, |peer| Peer::Rank(LocalRank(peer)));
        let mut operation = Operation::new(kind, Status::Pending, peer, Some(tag));
        operation.bytes = Some(8);
        operation.waiter = Waiter::Call(Address(0x7000));
        adjust(&mut operation);
        let queue = match kind {
            OperationKind::Receive => &mut self.world().receives,
            OperationKind::Message => &mut self.world().unexpected,
            _ => &mut self.world().sends,
        };
        *queue = Queue::Exact([queue.operations().unwrap(), &[operation]].concat());
        self
    }

    /// Adds an awaited receive, from any rank if `peer` is `None`.
    pub fn receiving(self, peer: Option<u32>, tag: i32) -> Self {
        self.with(OperationKind::Receive, peer, tag, |_| {})
    }

    /// Puts it in a barrier, at the step that waits for `peer`.
    pub fn in_barrier(self, peer: u32) -> Self {
        let internal = |step: &mut Operation| step.internal = Some(CollectiveStep::Barrier);
        (self.calling("MPI_Barrier", 90)).with(
            OperationKind::Receive,
            Some(peer),
            BARRIER_TAG,
            internal,
        )
    }

    /// Sets how many messages it has sent to `peer`, and how many have arrived from there.
    pub fn counting(mut self, peer: u32, sent: u32, arrived: u16) -> Self {
        let channels = self.world().channels.get_or_insert_default();
        let peer = LocalRank(peer);
        channels.retain(|channel| channel.peer != peer);
        channels.push(Channel {
            peer,
            sent,
            arrived,
        });
        channels.sort_by_key(|channel| channel.peer);
        self
    }

    /// Gives it a communicator, a group and a window in which it has this `rank` among `members`.
    fn holding(mut self, rank: u32, members: &Group) -> Self {
        let mut communicator = self.world().clone();
        (communicator.handle, communicator.name) = (Address(3), "workers".to_owned());
        communicator.context = from_value(json!([2, 0])).unwrap();
        communicator.rank = LocalRank(rank);
        (communicator.group, communicator.channels) = (members.clone(), Some(Vec::new()));
        let details = [
            Detail::Communicator((&communicator).into()),
            Detail::Group(GroupDetail {
                rank: Some(communicator.rank),
                group: members.clone(),
            }),
            Detail::Window(WindowDetail {
                constructor: "MPI_Win_create".to_owned(),
                group: members.clone(),
                communicator: None,
            }),
        ];
        let object = |(detail, handle)| Object::new(Address(handle), detail);
        self.look.objects = Some(Ok(Inventory {
            objects: details.into_iter().zip(3..).map(object).collect(),
            gaps: Vec::new(),
        }));
        self.state().communicators.push(communicator);
        self
    }

    /// Two equal looks, this far apart, with time on a processor in between.
    pub fn watched(self, milliseconds: u64) -> Rank {
        self.clone().followed_by(self, milliseconds)
    }

    /// This look, and a `later` one with time on a processor in between.
    pub fn followed_by(self, mut later: Self, milliseconds: u64) -> Rank {
        later.look.time_ms = self.look.time_ms + milliseconds;
        if let Some(usage) = &mut later.look.threads[0].usage {
            usage.cpu_ns += 20_000_000;
        }
        later.after(Some(self.look))
    }

    /// This look, after another or alone.
    pub fn after(self, earlier: Option<Look>) -> Rank {
        Rank {
            rank: WorldRank(self.rank),
            process: Some(Process {
                host: format!("node{}", self.rank / 128),
                pid: 1000 + self.rank % 128,
                program: "/opt/solver".to_owned(),
            }),
            observation: Observation::Seen {
                earlier: earlier.map(Box::new),
                latest: Box::new(self.look),
            },
        }
    }
}

/// A snapshot of these ranks of a job of `size`.
pub fn snapshot(size: u32, ranks: impl IntoIterator<Item = Rank>) -> Snapshot {
    let job = Job {
        size,
        ..Job::default()
    };
    Snapshot::new(job, ranks.into_iter().collect())
}

/// The shapes of deadlock that [`deadlock`] knows.
pub const SHAPES: [&str; 5] = ["ring", "halo", "absent", "wildcard", "irregular"];

/// A deadlock of any size.
///
/// - `ring`: each rank receives from the next.
/// - `halo`: each rank of a periodic grid 100 wide waits for its four neighbours.
/// - `absent`: rank 7 has gone on to `MPI_Finalize`, while the rest are in a barrier.
/// - `wildcard`: each rank receives from any other.
/// - `irregular`: a ring, in which all but every 64th rank have handles with a group of just those.
pub fn deadlock(shape: &str, size: u32) -> Snapshot {
    let workers = Group::from_iter(
        (0..size)
            .filter(|rank| !rank.is_multiple_of(64))
            .map(WorldRank),
    );
    let rank = |rank: u32| {
        let new = Simulated::new(rank, size);
        let at = |distance: i64| (i64::from(rank) + distance).rem_euclid(size.into()) as u32;
        let new = [-100, -1, 1, 100]
            .iter()
            .fold(new, |new, &d| new.counting(at(d), 500, 500));
        match shape {
            "irregular" if !rank.is_multiple_of(64) => (new
                .holding(rank - rank / 64 - 1, &workers))
            .calling("MPI_Recv", 40)
            .receiving(Some(at(1)), 0),
            "ring" | "irregular" => new.calling("MPI_Recv", 40).receiving(Some(at(1)), 0),
            "wildcard" => new.calling("MPI_Recv", 40).receiving(None, 0),
            "halo" => {
                let (row, column) = (rank - rank % 100, rank % 100);
                let sides = [row + (column + 99) % 100, row + (column + 1) % 100];
                let neighbours = [at(-100), sides[0], sides[1], at(100)].into_iter();
                neighbours.fold(new.calling("MPI_Waitall", 62), |n, p| {
                    n.receiving(Some(p), 0)
                })
            }
            "absent" if rank == 7 => {
                let mut new = new.calling("MPI_Finalize", 99);
                new.state().phase = Phase::Finalizing;
                new
            }
            "absent" => new.in_barrier(if rank == 0 { 7 } else { (rank - 1) / 2 }),
            _ => panic!("no deadlock is called {shape}"),
        }
    };
    snapshot(size, (0..size).map(|number| rank(number).watched(50)))
}

/// Two ranks with this many receives each. Between the looks, the second loses its last.
///
/// `fixtures/version_3.snapshot` holds this, so it must stay as it is.
pub fn crowded(receives: usize) -> Snapshot {
    let rank = |rank: u32| {
        let (peer, kind) = (Peer::Rank(LocalRank(1 - rank)), OperationKind::Receive);
        let receive = |tag| Operation::new(kind, Status::Pending, peer, Some(tag));
        let receives = Vec::from_iter((0..).take(receives).map(receive));
        let mut simulated = Simulated::new(rank, 2).calling("MPI_Waitall", 9);
        let world = CommunicatorRef::from(&*simulated.world());
        let request = |(number, operation): (i32, &Operation)| {
            let detail = RequestDetail::of(operation.clone(), world.clone(), None);
            Object {
                fortran: Some(number),
                ..Object::new(Address(number as u64), Detail::Request(Box::new(detail)))
            }
        };
        let other = |detail| [Object::new(Address(1), detail)];
        let requests = (0..).zip(&receives).map(request);
        let objects = other(Detail::Session).into_iter().chain(requests);
        simulated.look.objects = Some(Ok(Inventory {
            objects: objects.chain(other(Detail::Info)).collect(),
            gaps: Vec::new(),
        }));
        simulated.world().receives = Queue::Exact(receives);
        let mut observed = simulated.watched(50);
        if let Observation::Seen { earlier, latest } = &mut observed.observation {
            earlier.as_mut().unwrap().objects = None;
            let world = &mut latest.mpi.as_mut().unwrap().communicators[0];
            world
                .receives
                .operations_mut()
                .unwrap()
                .pop_if(|_| rank == 1);
        }
        observed
    };
    snapshot(2, [0, 1].map(rank))
}
