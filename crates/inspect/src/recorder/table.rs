//! The table that the recorder keeps in each rank's memory.
//!
//! It is all 64-bit words in writable memory, so that it can be read with no debug information,
//! and from a core file. Any change here needs a new [`VERSION`].

use super::record::records;
pub use super::record::{Record, Text};
use crate::Address;
use crate::model::Tally;

/// The exported name of the [`Table`].
pub const SYMBOL: &str = "mpiscope_recorder";
/// What a [`Table`] begins with.
pub const MAGIC: u64 = u64::from_le_bytes(*b"mpiscope");
/// The format that this file describes.
pub const VERSION: u64 = 2;
/// The formats that can be read by this description. Version 2 only added variants and flags.
pub const READABLE: std::ops::RangeInclusive<u64> = 1..=VERSION;

/// How many slots a chunk of a handle table has.
pub const CHUNK: usize = 64;
/// How many of its latest collectives a scope remembers.
pub const RECENT: usize = 8;
/// How many classes tags fall into. A prime keeps round numbers apart.
pub const TAG_CLASSES: usize = 13;
/// The most callers that a call site can have.
pub const MAX_DEPTH: usize = 16;
/// How many size classes a histogram has: one for 0 bytes, then one for each power of two.
pub const SIZE_CLASSES: usize = 65;

/// The class of a tag.
#[inline]
pub fn tag_class(tag: i32) -> usize {
    tag.cast_unsigned() as usize % TAG_CLASSES
}

/// The name of an MPI function as spelled in C.
pub type FunctionName = Text<5>;
/// The name of an MPI object.
pub type ObjectName = Text<16>;

records! {
    /// The root. Its first two words mean the same in every version.
    struct Table {
        /// [`MAGIC`].
        magic: u64,
        /// [`VERSION`].
        version: u64,
        /// Whether the rest is filled in.
        status: Status,
        /// The [`Communication`].
        communication: Address,
        /// The [`Registry`].
        registry: Address,
    }

    /// Whether the recorder is at work.
    enum Status {
        /// No wrapped function has been called.
        Unused,
        /// The MPI's binary interface is unknown, so calls pass through.
        UnknownAbi,
        /// It is.
        Recording,
    }

    /// Consecutive items.
    struct Array {
        /// The first.
        address: Address,
        /// How many there are.
        length: u64,
    }

    /// What communication calls change.
    struct Communication {
        /// Not 0 while this, or anything that it leads to, is inconsistent.
        updating: u64,
        /// How many operations have begun or ended, from 1.
        events: u64,
        /// Pointers to [`Scope`]s.
        scopes: Array,
        /// Pointers to chunks of [`Slot`]s of [`Request`]s.
        requests: Array,
    }

    /// What changes rarely, but on any thread whatever the thread level.
    struct Registry {
        /// As in [`Communication`].
        updating: u64,
        /// The library and its release.
        library: ObjectName,
        /// The values that its `mpi.h` defines.
        constants: Constants,
        /// Where the process is in MPI's life cycle.
        phase: Phase,
        /// The thread support granted, once MPI has started.
        thread_level: ThreadLevel,
        /// The process's world rank, if `world_size` is not 0.
        world_rank: u64,
        /// How many ranks there are, or 0 before that is known.
        world_size: u64,
        /// Pointers to [`Thread`]s.
        threads: Array,
        /// Pointers to chunks of [`Slot`]s of [`Object`]s.
        objects: Array,
        /// The [`Module`]s that call sites lie in.
        modules: Array,
        /// The profile's clock and settings.
        profile: Profile,
    }

    /// Values that differ between binary interfaces.
    struct Constants {
        /// `MPI_ANY_SOURCE`.
        any_source: i64,
        /// `MPI_ANY_TAG`.
        any_tag: i64,
        /// `MPI_PROC_NULL`.
        proc_null: i64,
        /// `MPI_COMM_WORLD`.
        comm_world: u64,
        /// `MPI_COMM_SELF`.
        comm_self: u64,
        /// `MPI_COMM_NULL`.
        comm_null: u64,
        /// `MPI_REQUEST_NULL`.
        request_null: u64,
        /// Requests that finish at once share handles, whose bits under this mask...
        finished_mask: u64,
        /// ...have this value.
        finished_value: u64,
    }

    /// See [`crate::model::Phase`].
    #[expect(missing_docs, reason = "the model describes them")]
    enum Phase {
        NotInitialized,
        Initializing,
        Running,
        FinalizeCallbacks,
        Finalizing,
        Finalized,
    }

    /// See [`crate::model::ThreadLevel`].
    #[expect(missing_docs, reason = "the variants are MPI's own names")]
    enum ThreadLevel {
        Single,
        Funneled,
        Serialized,
        Multiple,
    }

    /// A place in a table of handles.
    struct Slot<T> {
        /// The handle. Several slots may have the same.
        handle: u64,
        /// Rises with each insertion; 0 in a free slot.
        sequence: u64,
        /// The writer's own link.
        next: Address,
        /// What the handle stands for.
        value: T,
    }

    /// The kinds of object that a program must free.
    #[expect(missing_docs, reason = "the variants are MPI's own names")]
    enum ObjectKind {
        Communicator,
        Window,
        File,
        Group,
        Datatype,
        Op,
        Info,
        ErrorHandler,
    }

    /// An object that the program has made and not freed.
    struct Object {
        /// What it is.
        kind: ObjectKind,
        /// The [`Site`] that made it, if sites are kept.
        site: Address,
    }

    /// A communicator, window or file: something that has members and orders collectives.
    struct Scope {
        /// Which of the three.
        kind: ObjectKind,
        /// Its handle.
        handle: u64,
        /// For a window or file, the handle of the communicator that it was made on.
        parent: u64,
        /// Counts this process's scopes.
        serial: u64,
        /// The same on all members.
        identity: u64,
        /// Not 0 once the program has freed it.
        freed: u64,
        /// Why its counts cannot be trusted.
        doubt: Doubt,
        /// This process's rank in it.
        rank: u64,
        /// Its members, as [`Run`]s.
        group: Array,
        /// The other side of an intercommunicator; else empty.
        remote_group: Array,
        /// Pointers to [`Channel`]s.
        channels: Array,
        /// How many collectives have begun.
        collectives: u64,
        /// The latest, each at its number modulo [`RECENT`].
        recent: [Collective; RECENT],
        /// Its name, if it has one.
        name: ObjectName,
        /// The [`FunctionName`] that made it; null if it is predefined.
        maker: Address,
    }

    /// Why a scope's counts cannot be trusted.
    enum Doubt {
        /// They can.
        None,
        /// The recorder did not see it being made.
        UnseenOrigin,
        /// It joins processes that were connected at run time.
        Connected,
        /// A call on it failed.
        FailedCall,
        /// A receive ended without the recorder learning what it took.
        UnseenReceive,
    }

    /// World ranks that are evenly spaced.
    struct Run {
        /// The first, or for processes of another job their first rank in the group.
        first: u64,
        /// What each further one adds.
        stride: i64,
        /// How many.
        count: u64,
        /// Not 0 if they belong to another job.
        foreign: u64,
    }

    /// The messages between this process and one peer.
    struct Channel {
        /// The peer's rank.
        peer: u64,
        /// The messages, by [`tag_class`].
        classes: [TagClass; TAG_CLASSES],
    }

    /// See [`crate::model::TagClass`].
    struct TagClass {
        /// Sends that have begun.
        sent: Tally,
        /// Receives that have ended.
        received: Tally,
        /// The latest send's tag.
        last_tag: i64,
        /// Its size.
        last_bytes: u64,
    }

    /// See [`crate::model::Collective`].
    struct Collective {
        /// Its [`Scope`].
        scope: Address,
        /// Its number, from 1.
        number: u64,
        /// Its [`FunctionName`].
        function: Address,
        /// Its root; negative if it has none.
        root: i64,
        /// Not 0 if it cannot end here before all members have begun it.
        needs_everyone: u64,
    }

    /// What a [`Transfer`] or [`Request`] does.
    enum Kind {
        /// Something that the recorder does not follow.
        Unmodelled,
        /// A standard send.
        Send,
        /// A synchronous send.
        SynchronousSend,
        /// A buffered send.
        BufferedSend,
        /// A ready send.
        ReadySend,
        /// A receive.
        Receive,
        /// A blocked `MPI_Probe`.
        Probe,
        /// A blocked `MPI_Mprobe`.
        MatchedProbe,
        /// A non-blocking collective.
        Collective,
        /// A persistent collective. It is not followed, but each start contributes `count` bytes.
        PersistentCollective,
        /// A partitioned send. It is not followed, but each start sends [`Transfer::bytes`] to `peer`.
        PartitionedSend,
    }

    /// A point-to-point operation, with its arguments as the program gave them.
    struct Transfer {
        /// What it is. Unless that is a send, receive or probe, the rest means only what it says.
        kind: Kind,
        /// Its [`Scope`].
        scope: Address,
        /// The destination or source.
        peer: i64,
        /// The tag.
        tag: i64,
        /// The buffer.
        buffer: Address,
        /// How many elements.
        count: u64,
        /// The size of one.
        element_size: u64,
        /// The datatype's [`ObjectName`].
        datatype: Address,
    }

    /// A request that the program holds.
    struct Request {
        /// What it does.
        transfer: Transfer,
        /// Which collective, if it is one.
        collective: Collective,
        /// Bits such as [`Request::PERSISTENT`].
        flags: u64,
        /// The [`FunctionName`] that made it.
        function: Address,
        /// Where the program was given its handle, if sites are kept.
        variable: Address,
        /// The [`Site`] that made it, if sites are kept.
        site: Address,
    }

    /// A thread that has called MPI.
    struct Thread {
        /// The call that it is making.
        call: Call,
        /// The first of its [`Site`]s.
        sites: Address,
        /// Its [`Histograms`], if it profiles.
        histograms: Address,
    }

    /// A call in progress.
    struct Call {
        /// Its [`FunctionName`]; null outside MPI.
        function: Address,
        /// Its place on the stack.
        frame: Address,
        /// What `awaited` holds.
        awaits: Awaits,
        /// What it waits for.
        awaited: Array,
        /// Its [`Site`], if sites are kept.
        site: Address,
        /// The tick at which it began, if it is being timed; else 0.
        began: u64,
    }

    /// What a call waits for.
    enum Awaits {
        /// No other process.
        Nothing,
        /// [`Transfer`]s.
        Transfers,
        /// All of some request handles.
        AllRequests,
        /// Any of some request handles.
        AnyRequest,
        /// A [`Collective`].
        Collective,
        /// Something that the recorder does not follow. A [`Transfer`] may give its scope and peer.
        Unmodelled,
        /// One [`Transfer`]: a send that its [`Channel`] will count only when the call returns.
        UncountedSend,
    }

    /// What is being collected, and the clock that times it.
    struct Profile {
        /// Not 0 if calls are timed.
        timing: u64,
        /// Not 0 if leaks are to be listed.
        leaks: u64,
        /// How many callers each site keeps; 0 if sites are not kept.
        depth: u64,
        /// The clock's rate.
        ticks_per_second: u64,
        /// The tick at which MPI had started.
        origin: u64,
        /// That moment, in nanoseconds since 1970.
        origin_ns: u64,
        /// The ticks in periods of profiling that have ended.
        elapsed: u64,
        /// The tick at which the present period began; 0 while paused or ended.
        resumed: u64,
        /// The first [`Destination`].
        destinations: Address,
    }

    /// A place from which one thread calls one function.
    struct Site {
        /// The thread's next site.
        next: Address,
        /// The [`FunctionName`].
        function: Address,
        /// How many calls have returned.
        calls: u64,
        /// The ticks that they took.
        total: u64,
        /// The quickest.
        shortest: u64,
        /// The slowest.
        longest: u64,
        /// The bytes that they sent, read, wrote or put.
        bytes: u64,
        /// Return addresses, innermost first, up to the first null.
        callers: [Address; MAX_DEPTH],
    }

    /// What this process has sent to one world rank.
    struct Destination {
        /// The next destination.
        next: Address,
        /// The rank.
        rank: u64,
        /// The messages.
        volume: Volume,
    }

    /// Some messages.
    struct Volume {
        /// How many.
        messages: u64,
        /// Their total size.
        bytes: u64,
    }

    /// An executable or library.
    struct Module {
        /// Its lowest address.
        start: Address,
        /// The address after its highest.
        end: Address,
        /// What the loader added to the addresses in the file.
        bias: u64,
        /// The bytes of its path.
        path: Array,
        /// The bytes of its build id.
        build_id: Array,
    }
}

impl Transfer {
    /// The size of its data.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.count.wrapping_mul(self.element_size)
    }
}

impl Request {
    /// It came from `MPI_Send_init` or its kin.
    pub const PERSISTENT: u64 = 1;
    /// It is persistent and not started.
    pub const INACTIVE: u64 = 2;
    /// `MPI_Cancel` has been called on it.
    pub const CANCELLING: u64 = 4;
    /// It is the receiving half of `MPI_Isendrecv`, whose status MPICH leaves unset.
    pub const NO_STATUS: u64 = 8;
    /// It is the sending half, in the slot made just before. The program sees only one request.
    pub const SENDING_HALF: u64 = 16;
}

/// Sizes of point-to-point messages, then of contributions to collectives, by size class.
pub type Histograms = [[Volume; SIZE_CLASSES]; 2];
