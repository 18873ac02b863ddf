//! A process that exists only as data: made up by a test, or recorded from a real job.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use mpiscope_inspect::{Address, ByteOrder, DataModel, ReadError, Target};

/// Symbols, types and memory.
///
/// Its text form has one fact a line, and is what the C driver reads.
#[derive(Clone)]
pub struct Image {
    /// The target's pointer size and byte order.
    pub model: DataModel,
    /// Addresses by name.
    pub symbols: BTreeMap<String, Address>,
    /// Sizes by type name, and offsets by `TYPE.MEMBER`.
    pub types: BTreeMap<String, usize>,
    /// Blocks that neither overlap nor touch, by address.
    pub memory: BTreeMap<Address, Vec<u8>>,
}

impl Image {
    /// An image with nothing in it.
    pub fn new(model: DataModel) -> Self {
        Self {
            model,
            symbols: BTreeMap::new(),
            types: BTreeMap::new(),
            memory: BTreeMap::new(),
        }
    }

    /// Stores bytes, joining them to the blocks that they meet.
    pub fn write(&mut self, address: Address, bytes: &[u8]) {
        let reaches = |(start, block): &(&Address, &Vec<u8>)| start.offset(block.len()) >= address;
        let before = self.memory.range(..=address).next_back().filter(reaches);
        let start = before.map_or(address, |(&start, _)| start);
        let mut block = self.memory.remove(&start).unwrap_or_default();
        let mut copy_in = |at: Address, bytes: &[u8]| {
            let offset = (at.0 - start.0) as usize;
            block.resize(block.len().max(offset + bytes.len()), 0);
            block[offset..][..bytes.len()].copy_from_slice(bytes);
        };
        for (at, later) in self
            .memory
            .extract_if(address..=address.offset(bytes.len()), |_, _| true)
        {
            copy_in(at, &later);
        }
        copy_in(address, bytes);
        self.memory.insert(start, block);
    }

    /// Each word that is not zero, with its address.
    pub fn used_words(&self) -> Vec<(Address, u64)> {
        let words = self.memory.iter().flat_map(|(start, block)| {
            let addresses = (0..).step_by(8).map(|offset| start.offset(offset));
            addresses.zip(block.as_chunks().0.iter().copied().map(u64::from_le_bytes))
        });
        words.filter(|&(_, word)| word != 0).collect()
    }

    /// Reads the text form. Lines of other kinds are left to the caller.
    pub fn parse(text: &str) -> Self {
        let mut image = Self::new(DataModel::NATIVE);
        let number = |hex: &str| u64::from_str_radix(hex, 16).unwrap();
        for line in text.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["model", order, size] => {
                    image.model.pointer_size = number(size) as usize;
                    image.model.byte_order = if order == "Big" {
                        ByteOrder::Big
                    } else {
                        ByteOrder::Little
                    };
                }
                ["symbol", name, at] => {
                    image.symbols.insert(name.into(), Address(number(at)));
                }
                ["type", name, value] => {
                    image.types.insert(name.into(), number(value) as usize);
                }
                ["memory", at, hex] => {
                    let bytes = (0..hex.len())
                        .step_by(2)
                        .map(|at| number(&hex[at..at + 2]) as u8);
                    image.memory.insert(Address(number(at)), bytes.collect());
                }
                _ => {}
            }
        }
        image
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "model {:?} {:x}",
            self.model.byte_order, self.model.pointer_size
        )?;
        for (name, address) in &self.symbols {
            writeln!(f, "symbol {name} {:x}", address.0)?;
        }
        for (name, value) in &self.types {
            writeln!(f, "type {name} {value:x}")?;
        }
        for (address, block) in &self.memory {
            write!(f, "memory {:x} ", address.0)?;
            block.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            f.write_char('\n')?;
        }
        Ok(())
    }
}

impl Target for Image {
    fn data_model(&self) -> DataModel {
        self.model
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        self.types.get(type_name).copied()
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        self.types.get(&format!("{type_name}.{member}")).copied()
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        self.symbols.get(name).copied()
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        let length = bytes.len();
        let block = self.memory.range(..=address).next_back();
        let held = block
            .and_then(|(start, block)| block.get((address.0 - start.0) as usize..)?.get(..length));
        bytes.copy_from_slice(held.ok_or(ReadError { address, length })?);
        Ok(())
    }
}

/// Passes questions on to a real target, and keeps the answers.
pub struct Recorder<'a> {
    target: &'a dyn Target,
    image: RefCell<Image>,
}

impl<'a> Recorder<'a> {
    /// Begins with no answers.
    pub fn new(target: &'a dyn Target) -> Self {
        let image = RefCell::new(Image::new(target.data_model()));
        Self { target, image }
    }

    /// An image that answers the same questions in the same way.
    pub fn into_image(self) -> Image {
        self.image.into_inner()
    }

    fn keep_type(&self, name: String, answer: Option<usize>) -> Option<usize> {
        self.image.borrow_mut().types.insert(name, answer?);
        answer
    }
}

impl Target for Recorder<'_> {
    fn data_model(&self) -> DataModel {
        self.target.data_model()
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        self.keep_type(type_name.to_owned(), self.target.type_size(type_name))
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        self.keep_type(
            format!("{type_name}.{member}"),
            self.target.member_offset(type_name, member),
        )
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        let address = self.target.symbol(name)?;
        self.image
            .borrow_mut()
            .symbols
            .insert(name.to_owned(), address);
        Some(address)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        self.target.read(address, bytes)?;
        self.image.borrow_mut().write(address, bytes);
        Ok(())
    }
}
