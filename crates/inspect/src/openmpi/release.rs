//! Which release of Open MPI this is.

use std::fmt;

use crate::error::{Error, Result};
use crate::layout::{BYTE, Field, INT, Part, Placer, Shape, layout};
use crate::memory::{Memory, Record};

/// The release series whose structures have been checked against the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Series {
    V3_1,
    V4_0,
    V4_1,
    V5_0,
}

/// What the selected point-to-point component says of itself.
pub(super) struct Release {
    pub series: Series,
    pub number: [i32; 3],
    /// The component's name, such as `ob1`.
    pub pml: String,
}

impl Release {
    pub fn of(component: &Record, layout: &ComponentLayout) -> Result<Self> {
        let number = [layout.major, layout.minor, layout.patch].map(|part| component.get(part));
        let series = match number {
            [3, 1, _] => Series::V3_1,
            [4, 0, _] => Series::V4_0,
            [4, 1, _] => Series::V4_1,
            [5, 0, _] => Series::V5_0,
            _ => return Err(Error::UnsupportedRelease(dotted(number))),
        };
        let pml = component.text(layout.name);
        Ok(Self {
            series,
            number,
            pml,
        })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dotted(self.number))
    }
}

fn dotted([major, minor, patch]: [i32; 3]) -> String {
    format!("{major}.{minor}.{patch}")
}

/// The context for structs that are the same in every release, and have no class.
pub(super) struct AnyRelease<'a>(pub Memory<'a>);

impl AnyRelease<'_> {
    pub fn placer(&self, name: &'static str) -> Result<Placer<'_>> {
        Ok(Placer::new(self.0.target, name, None))
    }

    pub fn pointer(&self) -> Shape {
        Shape::scalar(self.0.model.pointer_size)
    }
}

layout! {
    /// How every component begins.
    pub(super) struct ComponentLayout = "mca_base_component_t", |any: AnyRelease| {
        [INT.times(3), BYTE.times(16)]
        major: Field<i32> = "mca_project_major_version",
        minor: Field<i32> = "mca_project_minor_version",
        patch: Field<i32> = "mca_project_release_version",
        [BYTE.times(32), INT.times(3)]
        name: Part = "mca_component_name" as BYTE.times(64),
        ..[INT.times(3), any.pointer().times(4), INT, BYTE.times(28)]
    }
}
