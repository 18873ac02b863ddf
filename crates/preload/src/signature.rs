//! What a function's parameters mean, worked out at compile time from its row in the table.

use mpiscope_inspect::recorder::table::ObjectKind;

/// What one parameter is to the recorder.
#[derive(Clone, Copy)]
pub enum Role {
    /// Nothing.
    X,
    /// The communicator that the call acts on.
    Comm,
    /// The window that it acts on.
    Win,
    /// The file that it acts on.
    File,
    /// A collective's root.
    Root,
    /// The rank whose window is written to.
    Target,
    /// The rank whose window is read, locked or flushed.
    Peer,
    /// The buffer that the next count and datatype describe.
    Buffer,
    /// A buffer whose count and datatype apply instead if `Buffer` is `MPI_IN_PLACE`.
    Spare,
    /// A number of elements.
    Count,
    /// A number of elements for each peer.
    CountEach,
    /// An array with a number of elements for each peer.
    Counts,
    /// Such an array, of which only this rank's entry is its own to send.
    OwnCount,
    /// A datatype.
    Type,
    /// An array with a datatype for each peer.
    Types,
    /// Where a new request goes.
    Request,
    /// Where a new persistent request goes.
    Persistent,
    /// Where a new object goes.
    New(ObjectKind),
    /// Where a new communicator goes.
    NewComm(Origin),
    /// Points to an object to free.
    Free(ObjectKind),
    /// Keeps apart the communicators that one group makes at the same time.
    Tag,
    /// The same, as a string.
    StringTag,
    /// A file's name.
    Path,
}

/// How the members of a new communicator can agree on its identity without communicating.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// By its parent's count of collectives. It has its parent's members too.
    Copy,
    /// By its parent's count of collectives.
    Parent,
    /// By how many they have made with these members and this tag.
    Members,
    /// They cannot: some belong to another job.
    Connection,
}

/// Whom a call can wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocks {
    /// Nobody.
    Never,
    /// It is a collective that may wait for any of the other members.
    Maybe,
    /// It is a collective that waits for all of them.
    Always,
    /// It is one that waits for all of them if it moves data, and has no root or is at the root.
    ForData,
}

/// Where the size of a call's data is found.
#[derive(Clone, Copy)]
pub struct Payload {
    /// The count's position and role. [`Role::X`] means a single element.
    pub count: (usize, Role),
    /// The datatype's.
    pub datatype: (usize, Role),
}

/// The positions of the parameters that matter, and how the function behaves.
pub struct Signature {
    /// The communicator, window or file.
    pub scope: Option<(usize, ObjectKind)>,
    /// The [`Role::Root`].
    pub root: Option<usize>,
    /// The [`Role::Target`] or [`Role::Peer`].
    pub target: Option<(usize, Role)>,
    /// The [`Role::Buffer`].
    pub buffer: Option<usize>,
    /// Its data, then the data of the [`Role::Spare`].
    pub payloads: [Option<Payload>; 2],
    /// The new request, and whether it is persistent.
    pub request: Option<(usize, bool)>,
    /// The new object.
    pub makes: Option<(usize, ObjectKind)>,
    /// How that gets its identity, if it is a communicator, window or file.
    pub origin: Origin,
    /// The object to free.
    pub frees: Option<(usize, ObjectKind)>,
    /// The tag, string tag or path.
    pub label: Option<(usize, Role)>,
    /// Whom it waits for.
    pub blocks: Blocks,
    /// Whether it may also wait for something that the recorder does not follow.
    pub unmodelled: bool,
    /// Whether its peers are its neighbours in a topology.
    pub neighbours: bool,
    /// Whether MPI runs the program's attribute callbacks in it.
    pub calls_back: bool,
    /// Whether its handler runs even if the MPI's interface is unknown.
    pub any_abi: bool,
    /// Whether it may be passed on through the Fortran binding, and so come by a second time.
    pub via_fortran: bool,
}

/// Defines the properties that a row can list.
macro_rules! properties {
    ($($(#[$meta:meta])* $name:ident: $field:ident = $value:expr;)*) => {$(
        $(#[$meta])*
        pub const fn $name(mut self) -> Self {
            self.$field = $value;
            self
        }
    )*};
}

impl Signature {
    /// A local function with these parameters.
    pub const fn new(roles: &[Role]) -> Self {
        let mut this = Self {
            scope: None,
            root: None,
            target: None,
            buffer: None,
            payloads: [None; 2],
            request: None,
            makes: None,
            origin: Origin::Parent,
            frees: None,
            label: None,
            blocks: Blocks::Never,
            unmodelled: false,
            neighbours: false,
            calls_back: false,
            any_abi: false,
            via_fortran: false,
        };
        let (mut at, mut payload, mut count) = (0, 0, (0, Role::X));
        while at < roles.len() {
            match roles[at] {
                Role::X => {}
                Role::Comm => this.scope = Some((at, ObjectKind::Communicator)),
                Role::Win => this.scope = Some((at, ObjectKind::Window)),
                Role::File => this.scope = Some((at, ObjectKind::File)),
                Role::Root => this.root = Some(at),
                Role::Target | Role::Peer => this.target = Some((at, roles[at])),
                Role::Buffer => (this.buffer, payload) = (Some(at), 0),
                Role::Spare => payload = 1,
                Role::Count | Role::CountEach | Role::Counts | Role::OwnCount => {
                    count = (at, roles[at]);
                }
                Role::Type | Role::Types => {
                    let datatype = (at, roles[at]);
                    this.payloads[payload] = Some(Payload { count, datatype });
                }
                Role::Request => this.request = Some((at, false)),
                Role::Persistent => this.request = Some((at, true)),
                Role::New(kind) => this.makes = Some((at, kind)),
                Role::NewComm(origin) => {
                    (this.makes, this.origin) = (Some((at, ObjectKind::Communicator)), origin);
                }
                Role::Free(kind) => this.frees = Some((at, kind)),
                Role::Tag | Role::StringTag | Role::Path => this.label = Some((at, roles[at])),
            }
            at += 1;
        }
        this
    }

    properties! {
        /// See [`Blocks::Maybe`].
        collective: blocks = Blocks::Maybe;
        /// See [`Blocks::Always`].
        barrier: blocks = Blocks::Always;
        /// See [`Blocks::ForData`].
        gathers: blocks = Blocks::ForData;
        /// Sets the field of that name.
        unmodelled: unmodelled = true;
        /// Sets the field of that name.
        neighbours: neighbours = true;
        /// Sets the field of that name.
        calls_back: calls_back = true;
        /// Sets the field of that name.
        any_abi: any_abi = true;
        /// Sets the field of that name.
        via_fortran: via_fortran = true;
    }
}
