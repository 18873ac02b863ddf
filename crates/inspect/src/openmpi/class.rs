//! Open MPI's objects name their own class, which lets each pointer be checked before use.

use std::rc::Rc;

use super::query::Query;
use super::release::AnyRelease;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, INT, Type, layout};
use crate::memory::Record;

const MAX_CLASS_NAME: usize = 64;
const MAX_ANCESTORS: usize = 16;

layout! {
    pub(super) struct ObjectLayout = "opal_object_t", |any: AnyRelease| {
        class: Field<Address> = "obj_class",
        references: Field<i32> = "obj_reference_count",
        ..[]
    }
}

layout! {
    pub(super) struct ClassLayout = "opal_class_t", |any: AnyRelease| {
        name: Field<Address> = "cls_name",
        parent: Field<Address> = "cls_parent",
        [any.pointer().times(2), INT.times(2), any.pointer().times(2)]
        size: Field<usize> = "cls_sizeof",
        ..[]
    }
}

pub(super) struct Class {
    pub name: String,
    pub size: usize,
    parent: Option<Address>,
}

impl Query<'_> {
    pub fn class(&self, address: Address) -> Result<Rc<Class>> {
        self.classes.get_or_try(address, || {
            let layout = &self.layouts.class;
            let class = self.memory.record(&layout.whole, address)?;
            let name = class.get(layout.name);
            Ok(Rc::new(Class {
                name: self.memory.text("a class name", name, MAX_CLASS_NAME)?,
                size: class.get(layout.size),
                parent: class.get(layout.parent).non_null(),
            }))
        })
    }

    /// Whether a class is the one that `of` describes, or derives from it.
    pub fn is_a(&self, class: Address, of: &Type) -> Result<bool> {
        let mut next = Some(class);
        for _ in 0..MAX_ANCESTORS {
            let Some(address) = next else { break };
            let class = self.class(address)?;
            if class.name == of.name {
                of.check_size(class.size)?;
                return Ok(true);
            }
            next = class.parent;
        }
        Ok(false)
    }

    pub fn check_class(&self, object: &Record, of: &Type) -> Result<()> {
        let class = object.get(self.layouts.header.class);
        let right = !class.is_null() && self.is_a(class, of)?;
        object.ensure(right, "is an object of another kind")
    }

    /// Reads an object, and checks that it is what the pointer to it promised.
    pub fn object(&self, of: &Type, address: Address) -> Result<Record<'static>> {
        let length = of.extent.max(self.layouts.header.whole.extent);
        let object = self.memory.read(of.name, address, length)?;
        self.check_class(&object, of)?;
        Ok(object)
    }

    /// Whether the last reference to an object is gone, so that its members cannot be trusted.
    pub fn is_released(&self, object: &Record) -> bool {
        object.get(self.layouts.header.references) <= 0
    }
}
