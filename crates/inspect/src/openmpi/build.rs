//! The sizes that vary between builds of one release, as the library itself reports them.

use super::class::{ClassLayout, ObjectLayout};
use super::release::{AnyRelease, Series};
use crate::error::{Error, Result};
use crate::layout::{BYTE, INT, Placer, Shape};
use crate::memory::Memory;

/// The context in which Open MPI's layouts are resolved.
pub(super) struct Build<'a> {
    pub memory: Memory<'a>,
    pub series: Series,
    pub class: ClassLayout,
    pub header: ObjectLayout,
    pub pointer: Shape,
    /// How every object begins. It is larger in a debug build.
    pub object: Shape,
    pub mutex: Shape,
    pub list_item: Shape,
    pub list: Shape,
    pub pool_item: Shape,
    /// `char[MPI_MAX_OBJECT_NAME]`, which is a configure option.
    pub name: Shape,
}

impl<'a> Build<'a> {
    pub fn new(memory: Memory<'a>, series: Series) -> Result<Self> {
        let any = AnyRelease(memory);
        let pointer = any.pointer();
        let class = ClassLayout::resolve(&any)?;
        let shape = |name| class.shape(memory, name);
        let header = ObjectLayout::resolve(&any)?;
        let object = shape("opal_object_t")?;
        header.whole.check_size(object.size)?;
        // An error handler is an object, a name, two ints, five pointers and an int.
        let around_name = object.size + 3 * INT.size + 5 * pointer.size;
        let name_and_padding = shape("ompi_errhandler_t")?.size.saturating_sub(around_name);
        Ok(Self {
            memory,
            series,
            header,
            pointer,
            object,
            mutex: shape("opal_mutex_t")?,
            list_item: shape("opal_list_item_t")?,
            list: shape("opal_list_t")?,
            pool_item: shape("opal_free_list_item_t")?,
            name: BYTE.times(name_and_padding - name_and_padding % pointer.size),
            class,
        })
    }

    pub fn placer(&self, name: &'static str) -> Result<Placer<'_>> {
        let size = self.class.size(self.memory, name)?;
        Ok(Placer::new(self.memory.target, name, size))
    }

    /// The room that an embedded object of this class takes.
    pub fn shape(&self, class: &'static str) -> Result<Shape> {
        self.class.shape(self.memory, class)
    }

    pub fn since(&self, series: Series) -> bool {
        self.series >= series
    }

    pub fn is_debug(&self) -> bool {
        self.header.class.offset != 0
    }
}

impl ClassLayout {
    /// The size of a class, if the debugger can see its symbol.
    pub fn size(&self, memory: Memory, name: &str) -> Result<Option<usize>> {
        let Some(class) = memory.target.symbol(&format!("{name}_class")) else {
            return Ok(None);
        };
        let class = memory.record(&self.whole, class)?;
        let size = class.get(self.size);
        class.ensure(size < usize::from(u16::MAX), "has an absurd size")?;
        Ok(Some(size))
    }

    fn shape(&self, memory: Memory, name: &'static str) -> Result<Shape> {
        let size = self.size(memory, name)?.ok_or(Error::UnknownLayout {
            type_name: name,
            difference: "its class has no symbol".to_owned(),
        })?;
        let align = memory.model.pointer_size;
        Ok(Shape { size, align })
    }
}
