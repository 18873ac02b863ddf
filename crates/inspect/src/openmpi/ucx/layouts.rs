//! UCX's structs, as the debugger describes them.

use crate::Address;
use crate::error::{Error, Result};
use crate::layout::{Field, Placer, layout};
use crate::memory::Memory;
use crate::openmpi::build::Build;
use crate::openmpi::release::Series;

/// The context for structs that have no built-in layout, so that their members need no order.
pub(super) struct Described<'a>(Memory<'a>);

impl Described<'_> {
    fn placer(&self, name: &'static str) -> Result<Placer<'_>> {
        let placer = Placer::new(self.0.target, name, None);
        placer
            .is_described()
            .then_some(placer)
            .ok_or(Error::UnknownLayout {
                type_name: name,
                difference: "the debugger does not have it".to_owned(),
            })
    }
}

layout! {
    pub(super) struct WorkerLayout = "ucp_worker_t", |types: Described| {
        context: Field<Address> = "context",
        requests: Field<Address> = "req_mp",
        matching: Field<Address> = "tm",
        ..
    }
}

layout! {
    pub(super) struct MatchingLayout = "ucp_tag_match_t", |types: Described| {
        wildcards: Field<Address> = "expected.wildcard",
        buckets: Field<Address> = "expected.hash",
        posted: Field<u64> = "expected.sn",
        in_software: Field<u32> = "expected.sw_all_count",
        unexpected: Field<Address> = "unexpected.all",
        first_unexpected: Field<Address> = "unexpected.all.next",
        ..
    }
}

layout! {
    pub(super) struct BucketLayout = "ucp_request_queue_t", |types: Described| {
        first: Field<Address> = "queue.head",
        last_link: Field<Address> = "queue.ptail",
        ..
    }
}

layout! {
    pub(super) struct RequestLayout = "ucp_request_t", |types: Described| {
        flags: Field<u32> = "flags",
        link: Field<Address> = "recv.queue",
        receive_tag: Field<u64> = "recv.tag.tag",
        receive_mask: Field<u64> = "recv.tag.tag_mask",
        receive_number: Field<u64> = "recv.tag.sn",
        receive_callback: Field<Address> = "recv.tag.cb",
        ..
    }
}

layout! {
    pub(super) struct SendLayout = "ucp_request_t", |types: Described| {
        endpoint: Field<Address> = "send.ep",
        callback: Field<Address> = "send.cb",
        protocol: Field<Address> = "send.proto_config",
        tag: Field<u64> = "send.msg_proto.tag",
        ..
    }
}

/// The members of a request that describe its data.
pub(super) struct DataLayout {
    pub bytes: Field<usize>,
    pub buffer: Field<Address>,
    /// If there is such a member, `buffer` is valid only for contiguous data.
    pub class: Option<Field<u32>>,
}

impl DataLayout {
    fn of_iterator(types: &Described, path: &str) -> Result<Self> {
        let mut request = types.placer("ucp_request_t")?;
        Ok(Self {
            bytes: request.field(&format!("{path}.length"))?,
            buffer: request.field(&format!("{path}.type.contig.buffer"))?,
            class: Some(request.field(&format!("{path}.dt_class"))?),
        })
    }

    /// Receives got an iterator in 1.16.
    fn of_receive(types: &Described) -> Result<Self> {
        Self::of_iterator(types, "recv.dt_iter").or_else(|_| {
            let mut request = types.placer("ucp_request_t")?;
            Ok(Self {
                bytes: request.field("recv.length")?,
                buffer: request.field("recv.buffer")?,
                class: None,
            })
        })
    }
}

/// Sends can be told from UCX's own requests only under the protocols that 1.16 made the default.
pub(super) struct Sending {
    pub request: SendLayout,
    pub data: DataLayout,
    pub protocol: ProtocolLayout,
}

impl Sending {
    fn resolve(types: &Described) -> Result<Self> {
        Ok(Self {
            request: SendLayout::resolve(types)?,
            data: DataLayout::of_iterator(types, "send.state.dt_iter")?,
            protocol: ProtocolLayout::resolve(types)?,
        })
    }
}

layout! {
    pub(super) struct ProtocolLayout = "ucp_proto_config_t", |types: Described| {
        operation: Field<u8> = "select_param.op_id_flags",
        ..
    }
}

layout! {
    pub(super) struct PoolLayout = "ucs_mpool_t", |types: Described| {
        data: Field<Address> = "data",
        ..
    }
}

layout! {
    pub(super) struct PoolDataLayout = "ucs_mpool_data_t", |types: Described| {
        item_size: Field<usize> = "elem_size",
        alignment: Field<usize> = "alignment",
        chunks: Field<Address> = "chunks",
        ..
    }
}

layout! {
    pub(super) struct ChunkLayout = "ucs_mpool_chunk_t", |types: Described| {
        next: Field<Address> = "next",
        items: Field<Address> = "elems",
        count: Field<u32> = "num_elems",
        ..
    }
}

layout! {
    pub(super) struct LinkLayout = "ucs_list_link_t", |types: Described| {
        previous: Field<Address> = "prev",
        next: Field<Address> = "next",
        ..
    }
}

layout! {
    pub(super) struct DescriptorLayout = "ucp_recv_desc_t", |types: Described| {
        links: Field<Address> = "tag_list",
        length: Field<u32> = "length",
        header_length: Field<u32> = "payload_offset",
        flags: Field<u16> = "flags",
        ..
    }
}

layout! {
    pub(super) struct RendezvousLayout = "ucp_rndv_rts_hdr_t", |types: Described| {
        sender_request: Field<u64> = "sreq.req_id",
        bytes: Field<usize> = "size",
        ..
    }
}

layout! {
    pub(super) struct FirstPieceLayout = "ucp_eager_first_hdr_t", |types: Described| {
        bytes: Field<usize> = "total_len",
        ..
    }
}

layout! {
    pub(super) struct SynchronousLayout = "ucp_eager_sync_hdr_t", |types: Described| {
        sender_request: Field<u64> = "req.req_id",
        ..
    }
}

layout! {
    pub(super) struct SynchronousFirstLayout = "ucp_eager_sync_first_hdr_t", |types: Described| {
        sender_request: Field<u64> = "req.req_id",
        ..
    }
}

/// What the function that UCX will call on completion says about a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Nonblocking,
    Blocking,
    Buffered,
    Persistent,
}

const CALLBACKS: [(&str, Purpose); 7] = [
    ("mca_pml_ucx_send_completion", Purpose::Nonblocking),
    ("mca_pml_ucx_send_nbx_completion", Purpose::Nonblocking),
    ("mca_pml_ucx_send_completion_empty", Purpose::Blocking),
    ("mca_pml_ucx_bsend_completion", Purpose::Buffered),
    ("mca_pml_ucx_bsend_nbx_completion", Purpose::Buffered),
    ("mca_pml_ucx_psend_completion", Purpose::Persistent),
    ("mca_pml_ucx_precv_completion", Purpose::Persistent),
];

/// UCX's layouts, and the globals of the PML above it.
pub(in crate::openmpi) struct Ucx {
    /// Where the PML keeps its context, and after it its worker.
    pub(super) context_slot: Address,
    callbacks: Vec<(Address, Purpose)>,
    /// The size of `ompi_proc_t`, whose tail holds a peer's endpoint.
    pub(super) process_size: usize,
    pub(super) worker: WorkerLayout,
    pub(super) matching: MatchingLayout,
    pub(super) bucket: BucketLayout,
    pub(super) request: RequestLayout,
    pub(super) receive_data: DataLayout,
    pub(super) sending: Option<Sending>,
    pub(super) pool: PoolLayout,
    pub(super) pool_data: PoolDataLayout,
    pub(super) chunk: ChunkLayout,
    pub(super) link: LinkLayout,
    pub(super) descriptor: DescriptorLayout,
    pub(super) rendezvous: RendezvousLayout,
    pub(super) first_piece: FirstPieceLayout,
    pub(super) synchronous: SynchronousLayout,
    pub(super) synchronous_first: SynchronousFirstLayout,
}

impl Ucx {
    /// The inner error names the type, member or symbol that the debugger lacks.
    pub fn resolve(build: &Build) -> Result<Result<Self, String>> {
        match Self::described(build) {
            Err(Error::UnknownLayout {
                type_name,
                difference,
            }) => Ok(Err(format!("`{type_name}`: {difference}"))),
            Err(Error::MissingSymbol(name)) => Ok(Err(format!("no symbol `{name}`"))),
            other => other.map(Ok),
        }
    }

    fn described(build: &Build) -> Result<Self> {
        let (memory, types) = (build.memory, Described(build.memory));
        let functions = build
            .pointer
            .times(if build.since(Series::V5_0) { 24 } else { 23 });
        let locate = |&(name, purpose)| Some((memory.target.symbol(name)?, purpose));
        Ok(Self {
            worker: WorkerLayout::resolve(&types)?,
            matching: MatchingLayout::resolve(&types)?,
            bucket: BucketLayout::resolve(&types)?,
            request: RequestLayout::resolve(&types)?,
            receive_data: DataLayout::of_receive(&types)?,
            sending: Sending::resolve(&types).ok(),
            pool: PoolLayout::resolve(&types)?,
            pool_data: PoolDataLayout::resolve(&types)?,
            chunk: ChunkLayout::resolve(&types)?,
            link: LinkLayout::resolve(&types)?,
            descriptor: DescriptorLayout::resolve(&types)?,
            rendezvous: RendezvousLayout::resolve(&types)?,
            first_piece: FirstPieceLayout::resolve(&types)?,
            synchronous: SynchronousLayout::resolve(&types)?,
            synchronous_first: SynchronousFirstLayout::resolve(&types)?,
            context_slot: memory.symbol("ompi_pml_ucx")?.offset(functions.size),
            callbacks: CALLBACKS.iter().filter_map(locate).collect(),
            process_size: build.shape("ompi_proc_t")?.size,
        })
    }

    pub(super) fn purpose(&self, callback: Address) -> Option<Purpose> {
        let known = self
            .callbacks
            .iter()
            .find(|(address, _)| *address == callback);
        known.map(|&(_, purpose)| purpose)
    }
}
