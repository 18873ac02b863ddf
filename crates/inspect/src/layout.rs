//! Where the members of a C struct lie.
//!
//! A layout restates the struct's declaration. If the debugger has the type, its offsets are used.
//! If not, they follow from the declaration by C's rules, and the size that comes out must equal
//! the size that the running library reports.

use std::marker::PhantomData;

use crate::error::{Error, Result};
use crate::{Address, DataModel, Target};

/// No struct that we read comes near this, so a larger size is a fault in the debugger's answer.
const MAX_TYPE_SIZE: usize = 1 << 20;

/// A C scalar. `usize` stands for `size_t`, and `isize` for `ptrdiff_t` and `long`.
pub(crate) trait Scalar: Copy {
    fn width(model: DataModel) -> usize;
    /// Converts from the value's bits, which fill the low `width` bytes.
    fn from_bits(bits: u64, width: usize) -> Self;
}

macro_rules! scalars {
    ($($type:ty: |$model:pat_param| $size:expr, |$bits:ident, $width:pat_param| $value:expr;)*) => {$(
        impl Scalar for $type {
            fn width($model: DataModel) -> usize { $size }
            fn from_bits($bits: u64, $width: usize) -> Self { $value }
        }
    )*};
}

scalars! {
    bool: |_| 1, |bits, _| bits != 0;
    u8: |_| 1, |bits, _| bits as u8;
    u16: |_| 2, |bits, _| bits as u16;
    i32: |_| 4, |bits, _| bits as i32;
    u32: |_| 4, |bits, _| bits as u32;
    u64: |_| 8, |bits, _| bits;
    usize: |model| model.pointer_size, |bits, _| bits as usize;
    isize: |model| model.pointer_size, |bits, width| {
        let unused = 64 - 8 * width;
        ((bits << unused) as i64 >> unused) as isize
    };
    Address: |model| model.pointer_size, |bits, _| Address(bits);
}

/// A scalar member. It carries its C type, because a debugger cannot report one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<T> {
    pub offset: usize,
    scalar: PhantomData<T>,
}

impl<T> Field<T> {
    pub const fn at(offset: usize) -> Self {
        Self {
            offset,
            scalar: PhantomData,
        }
    }
}

/// A member that is an array or a struct.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub offset: usize,
    pub size: usize,
}

/// The room that a member takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub size: usize,
    pub align: usize,
}

pub(crate) const BYTE: Shape = Shape::scalar(1);
pub(crate) const SHORT: Shape = Shape::scalar(2);
pub(crate) const INT: Shape = Shape::scalar(4);
pub(crate) const INT64: Shape = Shape::scalar(8);

impl Shape {
    pub const fn scalar(size: usize) -> Self {
        Self { size, align: size }
    }

    /// An array, or that many members in a row.
    pub const fn times(self, count: usize) -> Self {
        Self {
            size: self.size * count,
            ..self
        }
    }

    /// A member that only some builds have.
    pub const fn when(self, present: bool) -> Self {
        if present { self } else { BYTE.times(0) }
    }
}

/// A struct as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Type {
    pub name: &'static str,
    /// Its room. If `complete` is false, the size is only a lower bound.
    pub shape: Shape,
    pub complete: bool,
    /// How many bytes hold all the members that we read.
    pub extent: usize,
}

/// Places a struct's members, which must be named in the order of their declaration.
pub(crate) struct Placer<'a> {
    target: &'a dyn Target,
    name: &'static str,
    /// The size by the debugger, if its offsets are to be used.
    described_size: Option<usize>,
    /// The size by the running library, if it reports one.
    reported_size: Option<usize>,
    next: usize,
    align: usize,
    extent: usize,
}

impl<'a> Placer<'a> {
    pub fn new(target: &'a dyn Target, name: &'static str, reported_size: Option<usize>) -> Self {
        // A size that the library contradicts comes from debug information for another build.
        let described_size = target.type_size(name).filter(|&size| {
            (1..=MAX_TYPE_SIZE).contains(&size) && reported_size.is_none_or(|real| real == size)
        });
        Self {
            target,
            name,
            described_size,
            reported_size,
            next: 0,
            align: 1,
            extent: 0,
        }
    }

    /// Whether the debugger has the type.
    pub fn is_described(&self) -> bool {
        self.described_size.is_some()
    }

    /// Passes over members that we do not read.
    pub fn skip(&mut self, shapes: &[Shape]) -> &mut Self {
        for shape in shapes {
            self.next = self.next.next_multiple_of(shape.align) + shape.size;
            self.align = self.align.max(shape.align);
        }
        self
    }

    /// Passes over whatever lies before `offset`.
    pub fn skip_to(&mut self, offset: usize) -> &mut Self {
        self.next = self.next.max(offset);
        self
    }

    pub fn field<T: Scalar>(&mut self, member: &str) -> Result<Field<T>> {
        let shape = Shape::scalar(T::width(self.target.data_model()));
        Ok(Field::at(self.part(member, shape)?.offset))
    }

    pub fn part(&mut self, member: &str, shape: Shape) -> Result<Part> {
        self.skip(&[shape]);
        let offset = match self.described_size {
            None => self.next - shape.size,
            Some(size) => self
                .target
                .member_offset(self.name, member)
                .filter(|offset| offset.saturating_add(shape.size) <= size)
                .ok_or_else(|| self.unknown(format!("it has no member `{member}`")))?,
        };
        self.extent = self.extent.max(offset + shape.size);
        Ok(Part {
            offset,
            size: shape.size,
        })
    }

    /// Ends a declaration that listed every member.
    pub fn end(&self) -> Result<Type> {
        let declared = self.next.next_multiple_of(self.align);
        self.sized(Some(self.described_size.unwrap_or(declared)))
    }

    /// Ends a declaration that stopped after the last member that we read.
    pub fn end_early(&self) -> Result<Type> {
        self.sized(self.described_size.or(self.reported_size))
    }

    fn sized(&self, known_size: Option<usize>) -> Result<Type> {
        let size = known_size.unwrap_or(self.next).max(self.extent);
        if size > MAX_TYPE_SIZE {
            return Err(self.unknown(format!("it would have {size} bytes")));
        }
        let placed = Type {
            name: self.name,
            shape: Shape {
                size,
                align: self.align,
            },
            complete: known_size.is_some(),
            extent: self.extent,
        };
        self.reported_size
            .map_or(Ok(()), |real| placed.check_size(real))?;
        Ok(placed)
    }

    fn unknown(&self, difference: String) -> Error {
        Error::UnknownLayout {
            type_name: self.name,
            difference,
        }
    }
}

impl Type {
    /// Holds the layout against the size that the running library reports.
    pub fn check_size(&self, real: usize) -> Result<()> {
        let expected = self.shape.size;
        if real == expected || (real > expected && !self.complete) {
            return Ok(());
        }
        Err(Error::UnknownLayout {
            type_name: self.name,
            difference: format!("it has {real} bytes, not {expected}"),
        })
    }
}

/// Declares a struct of [`Field`]s and [`Part`]s, with a `resolve` function that places them.
///
/// The context after the C name makes the [`Placer`], through its `placer` method, and may be used
/// in shapes. `[...]` before a member lists the unread members ahead of it. The declaration ends
/// with `..[...]`, the remaining members, or with a bare `..` if those are left out.
macro_rules! layout {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident = $c_name:literal, |$context:ident: $context_type:ty| {
            $(
                $([$($skipped:expr),+])?
                $field:ident: $type:ty = $member:literal $(as $shape:expr)?,
            )*
            .. $([$($rest:expr),*])?
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name {
            $(pub $field: $type,)*
            #[allow(dead_code, reason = "an embedded struct is read as a part of its owner")]
            pub whole: $crate::layout::Type,
        }

        impl $name {
            pub fn resolve($context: &$context_type) -> $crate::error::Result<Self> {
                let mut placer = $context.placer($c_name)?;
                Ok(Self {
                    $($field: {
                        $(placer.skip(&[$($skipped),+]);)?
                        $crate::layout::layout!(@place placer $member $($shape)?)
                    },)*
                    whole: $crate::layout::layout!(@end placer $([$($rest),*])?),
                })
            }
        }
    };
    (@place $placer:ident $member:literal) => { $placer.field($member)? };
    (@place $placer:ident $member:literal $shape:expr) => { $placer.part($member, $shape)? };
    (@end $placer:ident) => { $placer.end_early()? };
    (@end $placer:ident [$($rest:expr),*]) => { $placer.skip(&[$($rest),*]).end()? };
}
pub(crate) use layout;
