//! The memory of a made-up Open MPI 4.1 rank, with no types, for any pointer size and byte order.
//!
//! Each offset and size is written out as `[32-bit, 64-bit]`, worked out from the C declarations
//! without the decoder's help.

use mpiscope_inspect::{Address, ByteOrder, DataModel};

use crate::Image;

/// A size or an offset, for 4-byte and for 8-byte pointers.
pub type Both = [usize; 2];

/// A 32-bit PowerPC.
pub const NARROW_BIG_ENDIAN: DataModel = DataModel {
    pointer_size: 4,
    byte_order: ByteOrder::Big,
};

const JOB: u64 = 0x7a5c_0001;
const POOL_ALIGNMENT: usize = 64;
const POOL_ITEM: Both = [28, 56];

const CLASSES: &[(&str, Both)] = &[
    ("opal_object_t", [8, 16]),
    ("opal_mutex_t", [36, 64]),
    ("opal_condition_t", [16, 24]),
    ("opal_lifo_t", [40, 80]),
    ("opal_list_item_t", [20, 40]),
    ("opal_list_t", [32, 64]),
    ("opal_free_list_item_t", POOL_ITEM),
    ("opal_free_list_t", [184, 352]),
    ("opal_pointer_array_t", [72, 120]),
    ("opal_hash_table_t", [44, 72]),
    ("opal_infosubscriber_t", [56, 96]),
    ("opal_info_entry_t", [64, 88]),
    ("opal_convertor_t", [160, 280]),
    ("opal_datatype_t", [144, 200]),
    ("opal_proc_t", [44, 72]),
    ("ompi_errhandler_t", [104, 136]),
    ("ompi_datatype_t", [240, 304]),
    ("ompi_group_t", [44, 72]),
    ("ompi_communicator_t", [232, 352]),
    ("ompi_win_t", [192, 288]),
    ("ompi_file_t", [500, 944]),
    ("ompi_request_t", [92, 160]),
    ("mca_pml_ob1_comm_t", [128, 240]),
    ("mca_pml_ob1_comm_proc_t", [88, 168]),
    ("mca_pml_ob1_send_request_t", [440, 720]),
    ("mca_pml_ob1_recv_request_t", [400, 664]),
    ("mca_pml_ob1_recv_frag_t", [496, 656]),
];

/// A rank under construction. It is rank 0 of its world, and has contacted no other.
pub struct Synthetic {
    /// The memory so far.
    pub image: Image,
    /// The group of `MPI_COMM_WORLD`.
    pub world_group: Address,
    /// `MPI_COMM_WORLD`.
    pub world: Address,
    /// `MPI_DOUBLE`.
    pub double: Address,
    own_process: Address,

    communicators: Vec<Address>,
    end: Address,
}

impl Synthetic {
    /// A rank with a world of this size, and nothing in its queues.
    pub fn new(model: DataModel, world_size: u32) -> Self {
        let mut rank = Self {
            image: Image::new(model),
            world_group: Address::NULL,
            world: Address::NULL,
            own_process: Address::NULL,
            double: Address::NULL,
            communicators: Vec::new(),
            end: Address(0x8000_0000),
        };
        for &(name, size) in CLASSES {
            rank.class(name, size);
        }
        let component = rank.global("mca_pml_base_selected_component", [208, 224]);
        rank.put_int(component, [28; 2], 4);
        rank.put_int(component, [32; 2], 1);
        rank.image.write(component.offset(84), b"ob1");
        let state = rank.global("ompi_mpi_state", [4; 2]);
        rank.put_int(state, [0; 2], 2);
        for name in [
            "ompi_mpi_thread_provided",
            "ompi_mpi_thread_multiple",
            "opal_uses_threads",
        ] {
            rank.global(name, [4; 2]);
        }
        rank.table("ompi_mpi_windows", &[]);
        rank.table("ompi_file_f_to_c_table", &[]);
        rank.pool(
            "mca_pml_base_send_requests",
            "mca_pml_ob1_send_request_t",
            &[4, 8],
        );
        rank.pool(
            "mca_pml_base_recv_requests",
            "mca_pml_ob1_recv_request_t",
            &[4, 8],
        );

        rank.own_process = rank.process(0);
        let own_process = rank.words(&[rank.own_process]);
        rank.image
            .symbols
            .insert("ompi_proc_local_proc".into(), own_process);
        rank.double = rank.object("ompi_datatype_t");
        rank.put_word(rank.double, [0; 2], rank.symbol("opal_datatype_t_class"));
        rank.put_word(rank.double, [16, 24], Address(8));
        rank.image
            .write(rank.at(rank.double, [176, 240]), b"MPI_DOUBLE");

        rank.world_group = rank.group(&(0..world_size).collect::<Vec<_>>());
        rank.world = rank.communicator("MPI_COMM_WORLD", rank.world_group, 0);
        let alone = rank.group(&[0]);
        rank.communicator("MPI_COMM_SELF", alone, 0);
        let nobody = rank.group(&[]);
        rank.communicator("MPI_COMM_NULL", nobody, -2);
        rank
    }

    fn pick(&self, both: Both) -> usize {
        both[usize::from(self.image.model.pointer_size == 8)]
    }

    /// The address of a member.
    pub fn at(&self, object: Address, offset: Both) -> Address {
        object.offset(self.pick(offset))
    }

    /// The address of a global.
    pub fn symbol(&self, name: &str) -> Address {
        self.image.symbols[name]
    }

    /// Stores an integer of `width` bytes in a member.
    pub fn put(&mut self, object: Address, offset: Both, width: usize, value: u64) {
        let mut bytes = value.to_le_bytes()[..width].to_vec();
        if self.image.model.byte_order == ByteOrder::Big {
            bytes.reverse();
        }
        self.image.write(self.at(object, offset), &bytes);
    }

    /// Stores an `int`.
    pub fn put_int(&mut self, object: Address, offset: Both, value: i32) {
        self.put(object, offset, 4, value as u64);
    }

    /// Stores a pointer or a `size_t`.
    pub fn put_word(&mut self, object: Address, offset: Both, value: Address) {
        self.put(object, offset, self.image.model.pointer_size, value.0);
    }

    /// Loads a pointer, a `size_t` or, with a width of 4, an `int`.
    fn get(&self, object: Address, offset: Both, width: usize) -> Address {
        let mut bytes = vec![0; width];
        mpiscope_inspect::Target::read(&self.image, self.at(object, offset), &mut bytes).unwrap();
        if self.image.model.byte_order == ByteOrder::Little {
            bytes.reverse();
        }
        Address(
            bytes
                .iter()
                .fold(0, |value, &byte| value << 8 | u64::from(byte)),
        )
    }

    fn word(&self, object: Address, offset: Both) -> Address {
        self.get(object, offset, self.image.model.pointer_size)
    }

    /// Zeroed memory. As in a real process, the whole of each page is readable.
    pub fn allocate(&mut self, size: Both) -> Address {
        let start = self.end;
        self.end = start.offset(self.pick(size).next_multiple_of(16) + 16);
        let [mapped, needed] = [start, self.end].map(|at| at.0.next_multiple_of(4096));
        self.image
            .write(Address(mapped), &vec![0; (needed - mapped) as usize]);
        start
    }

    /// Zeroed memory with a symbol.
    pub fn global(&mut self, name: &str, size: Both) -> Address {
        let address = self.allocate(size);
        self.image.symbols.insert(name.to_owned(), address);
        address
    }

    /// An array of pointers.
    pub fn words(&mut self, words: &[Address]) -> Address {
        let array = self.allocate([4, 8].map(|size| size * words.len()));
        for (index, &word) in words.iter().enumerate() {
            self.put_word(array, [4 * index, 8 * index], word);
        }
        array
    }

    /// Defines a class, or defines it anew.
    pub fn class(&mut self, name: &str, size: Both) {
        let text = self.allocate([64; 2]);
        self.image.write(text, name.as_bytes());
        let class = self.global(&format!("{name}_class"), [36, 64]);
        self.put_word(class, [0; 2], text);
        self.put_word(class, [32, 56], Address(self.pick(size) as u64));
    }

    fn size_of(&self, class: &str) -> usize {
        self.word(self.symbol(&format!("{class}_class")), [32, 56])
            .0 as usize
    }

    fn construct(&mut self, object: Address, class: &str) -> Address {
        self.put_word(object, [0; 2], self.symbol(&format!("{class}_class")));
        self.put_int(object, [4, 8], 1);
        object
    }

    /// A new object, with only its header filled in.
    pub fn object(&mut self, class: &str) -> Address {
        let object = self.allocate([self.size_of(class); 2]);
        self.construct(object, class)
    }

    /// Makes a global table of handles, or makes it anew.
    pub fn table(&mut self, name: &str, slots: &[Address]) {
        let (table, array) = (self.object("opal_pointer_array_t"), self.words(slots));
        self.put_int(table, [52, 88], slots.len() as i32);
        self.put_word(table, [68, 112], array);
        self.image.symbols.insert(name.to_owned(), table);
    }

    fn link(&mut self, item: Address, next: Address) {
        self.put_word(item, [8, 16], next);
        self.put_word(next, [12, 24], item);
    }

    fn empty_list(&mut self, list: Address) {
        self.construct(list, "opal_list_t");
        self.link(self.at(list, [8, 16]), self.at(list, [8, 16]));
    }

    fn append(&mut self, list: Address, item: Address) {
        let sentinel = self.at(list, [8, 16]);
        self.link(self.word(sentinel, [12, 24]), item);
        self.link(item, sentinel);
        self.put_word(list, [28, 56], self.word(list, [28, 56]).offset(1));
    }

    /// Makes a global pool with chunks of these counts, and returns its items.
    ///
    /// If the last chunk is shorter than the one before, the pool has reached its limit.
    pub fn pool(&mut self, name: &str, class: &str, chunks: &[usize]) -> Vec<Address> {
        let pool = self.object("opal_free_list_t");
        self.image.symbols.insert(name.to_owned(), pool);
        let (total, size) = (chunks.iter().sum::<usize>(), self.size_of(class) + 24);
        let usual = *chunks.iter().max().unwrap();
        let limit = if chunks.last() == Some(&usual) {
            usize::MAX
        } else {
            total
        };
        let counts = [([40, 80], limit), ([44, 88], total), ([48, 96], usual)];
        for (offset, value) in counts
            .into_iter()
            .chain([([56, 112], size), ([60, 120], POOL_ALIGNMENT)])
        {
            self.put_word(pool, offset, Address(value as u64));
        }
        self.put_word(pool, [72, 144], self.symbol(&format!("{class}_class")));
        let list = self.at(pool, [136, 256]);
        self.empty_list(list);
        let (stride, mut items) = (size.next_multiple_of(POOL_ALIGNMENT), Vec::new());
        for &count in chunks {
            let chunk =
                self.allocate(POOL_ITEM.map(|header| header + POOL_ALIGNMENT + count * stride));
            self.append(list, chunk);
            let first = Address(
                self.at(chunk, POOL_ITEM)
                    .0
                    .next_multiple_of(POOL_ALIGNMENT as u64),
            );
            items.extend(
                (0..count).map(|index| self.construct(first.offset(index * stride), class)),
            );
        }
        items
    }

    /// A process of our job that has been contacted.
    pub fn process(&mut self, rank: u32) -> Address {
        let process = self.object("opal_proc_t");
        self.put(process, [20, 40], 4, JOB);
        self.put(process, [24, 44], 4, rank.into());
        process
    }

    /// A group of world ranks, in which all but ours are sentinels.
    pub fn group(&mut self, ranks: &[u32]) -> Address {
        let entry = |&rank: &u32| match (u64::from(rank), self.image.model.pointer_size) {
            (0, _) => self.own_process,
            (rank, 4) => Address(rank << 1 | 1),
            (rank, _) => Address(rank << 32 | JOB & 0xffff_0000 | (JOB & 0x7fff) << 1 | 1),
        };
        self.group_of(&ranks.iter().map(entry).collect::<Vec<_>>())
    }

    /// A dense group with these entries.
    pub fn group_of(&mut self, entries: &[Address]) -> Address {
        let (group, array) = (self.object("ompi_group_t"), self.words(entries));
        self.put_int(group, [8, 16], entries.len() as i32);
        self.put_word(group, [20, 32], array);
        self.put_int(group, [24, 40], 0x4);
        group
    }

    /// Adds a named communicator, in which we have this rank.
    pub fn communicator(&mut self, name: &str, group: Address, rank: i32) -> Address {
        let communicator = self.object("ompi_communicator_t");
        self.image
            .write(self.at(communicator, [92, 160]), name.as_bytes());
        self.put_int(communicator, [156, 224], self.communicators.len() as i32);
        self.put_int(communicator, [160, 228], rank);
        self.put_int(communicator, [164, 232], 0x1002);
        self.put_word(communicator, [180, 248], group);
        self.put_word(communicator, [184, 256], group);

        let size = self.get(group, [8, 16], 4);
        let matching = self.object("mca_pml_ob1_comm_t");
        let peers = self.allocate([4, 8].map(|word| word * size.0 as usize));
        self.empty_list(self.at(matching, [48, 88]));
        self.put_word(matching, [116, 216], peers);
        self.put_word(matching, [120, 224], size);
        self.put_word(communicator, [220, 328], matching);

        self.communicators.push(communicator);
        self.table("ompi_mpi_communicators", &self.communicators.clone());
        communicator
    }

    /// ob1's state for a peer, made on first use.
    fn peer(&mut self, communicator: Address, rank: i32) -> Address {
        let peers = self.word(self.word(communicator, [220, 328]), [116, 216]);
        let slot = [4, 8].map(|word| word * rank as usize);
        if self.word(peers, slot).is_null() {
            let peer = self.object("mca_pml_ob1_comm_proc_t");
            self.put(peer, [12, 24], 2, 1);
            self.empty_list(self.at(peer, [24, 40]));
            self.empty_list(self.at(peer, [56, 104]));
            self.put_word(peers, slot, peer);
        }
        self.word(peers, slot)
    }

    /// Makes a pool's item an active request for `count` doubles at the address `0x1000 + tag`.
    fn activate(
        &mut self,
        request: Address,
        communicator: Address,
        peer: i32,
        tag: i32,
        count: u64,
    ) {
        self.put_int(request, [32, 64], -1);
        self.put_int(request, [56, 96], 2);
        self.put_word(request, [104, 176], communicator);
        self.put_word(request, [108, 184], self.double);
        self.put_word(request, [272, 472], Address(0x1000 + tag as u64));
        self.put_word(request, [276, 480], Address(count));
        self.put_int(request, [280, 488], peer);
        self.put_int(request, [284, 492], tag);
    }

    /// Posts a receive, with a source of -1 for any.
    pub fn receive(
        &mut self,
        request: Address,
        communicator: Address,
        source: i32,
        tag: i32,
        count: u64,
    ) {
        self.activate(request, communicator, source, tag, count);
        self.put_int(request, [100, 168], 2);
        let matching = self.word(communicator, [220, 328]);
        let posted = self.get(matching, [8, 16], 4).0;
        self.put(request, [296, 504], 8, posted);
        self.put(matching, [8, 16], 4, posted + 1);
        let list = match source {
            -1 => self.at(matching, [48, 88]),
            _ => {
                let peer = self.peer(communicator, source);
                self.at(peer, [24, 40])
            }
        };
        self.append(list, request);
    }

    /// Starts a synchronous send.
    pub fn send(
        &mut self,
        request: Address,
        communicator: Address,
        destination: i32,
        tag: i32,
        count: u64,
    ) {
        self.activate(request, communicator, destination, tag, count);
        self.put_int(request, [100, 168], 1);
    }

    /// Lets a short message arrive.
    pub fn message(&mut self, communicator: Address, source: i32, tag: i32, bytes: u64) {
        let fragment = self.object("mca_pml_ob1_recv_frag_t");
        let header = self.at(fragment, [32, 56]);
        self.put(header, [0; 2], 1, 65);
        self.put_int(header, [4; 2], source);
        self.put_int(header, [8; 2], tag);
        self.put(fragment, [112, 144], 8, bytes + 14);
        let peer = self.peer(communicator, source);
        self.append(self.at(peer, [56, 104]), fragment);
    }
}
