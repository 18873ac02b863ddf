//! The extension's answers, in each format.

use std::ffi::c_int;

use mpiscope_abi::sys::{MPISCOPE_JSON, MPISCOPE_LINE, MPISCOPE_TEXT};
use mpiscope_inspect::model::{
    Dependents, Detail, HandleKind, HandleKinds, Object, RequestPurpose,
};
use mpiscope_inspect::{Address, ByteOrder, Handles, Target, Variable};
use mpiscope_report::handles::{self, Description};
use mpiscope_report::queues::Queues;
use mpiscope_report::text::Text;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::subject::Subject;
use crate::types::{self, Binding};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Line,
    Text,
    Json,
}

impl TryFrom<c_int> for Format {
    type Error = Error;

    fn try_from(number: c_int) -> Result<Self> {
        match number {
            MPISCOPE_LINE => Ok(Self::Line),
            MPISCOPE_TEXT => Ok(Self::Text),
            MPISCOPE_JSON => Ok(Self::Json),
            _ => Err(Error::UnknownFormat(number)),
        }
    }
}

#[derive(Serialize)]
struct WithDependents {
    #[serde(flatten)]
    object: Object,
    dependents: Dependents,
}

impl Subject {
    pub fn describe(
        &self,
        handles: &Handles,
        mut object: Object,
        format: Format,
    ) -> Result<String> {
        if format != Format::Line {
            object = as_listed(handles, &object).unwrap_or(object);
        }
        if let Some(callback) = object.callback_mut() {
            self.name(callback);
        }
        if format == Format::Line {
            let mut text = Text::default();
            text.line(Description::line(&object));
            return Ok(text.to_string().trim_end_matches('\n').to_owned());
        }
        let dependents = handles.dependents(&object)?;
        Ok(match format {
            Format::Json => serde_json::to_string(&WithDependents { object, dependents })?,
            _ => Description::text(&object, &dependents).to_string(),
        })
    }

    pub fn list(&self, kinds: HandleKinds, format: Format) -> Result<String> {
        let mut inventory = self.handles()?.inventory(kinds);
        inventory.callbacks_mut().for_each(|it| self.name(it));
        Ok(match format {
            Format::Json => serde_json::to_string(&inventory)?,
            _ => handles::Handles::of_process(&inventory).to_string(),
        })
    }

    pub fn queues(&self) -> Result<String> {
        let state = self.inspector.state(&self.process)?;
        state.phase.require_objects()?;
        let rank = state
            .world_rank
            .ok_or(mpiscope_inspect::Error::NotInitialized)?;
        Ok(Queues::of_process(rank, &state).text().to_string())
    }

    pub fn describe_variable(&self, value: Value, format: Format) -> Result<String> {
        let unknown = || Error::UnknownType(value.type_name.to_owned());
        let (kind, binding) = types::meaning(value.type_name).ok_or_else(unknown)?;
        let handles = match self.handles() {
            // A status outlives MPI, and its members are then more use than an excuse.
            Err(error) if (kind, format) == (HandleKind::Status, Format::Line) => {
                Err(Error::Declined(error.into()))
            }
            other => other,
        }?;
        // A C++ object's value follows its pointer to the virtual functions.
        let skipped = usize::from(binding == Binding::Cxx) * self.process.data_model().pointer_size;
        let object = handles.object_in(Variable {
            kind,
            fortran: binding == Binding::Fortran,
            address: (value.address.non_null()).map_or(Address::NULL, |at| at.offset(skipped)),
            bytes: value.bytes.get(skipped..).unwrap_or_default(),
        })?;
        self.describe(&handles, object.ok_or(Error::NotFound(kind))?, format)
    }

    /// What to print for a variable that could not be described: its value, and why.
    pub fn excuse(&self, value: Value, error: &Error) -> String {
        let mut bytes = value.bytes.to_vec();
        if self.process.data_model().byte_order == ByteOrder::Little {
            bytes.reverse();
        }
        let bits = (bytes.iter()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let raw = match (types::meaning(value.type_name), bytes.len()) {
            (Some((_, Binding::Fortran)), 4) => format!("{} ", bits as i32),
            (_, 4 | 8) => format!("{bits:#x} "),
            _ => String::new(),
        };
        let type_name = match types::meaning(value.type_name) {
            Some((HandleKind::Request, Binding::Underlying)) => "MPI_Request, or the library's own",
            Some((kind, Binding::Underlying | Binding::Fortran)) => kind.c_type(),
            _ => value.type_name,
        };
        let reason = error.to_string();
        match (error, reason.lines().next()) {
            (Error::NotFound(_), _) | (_, None) => format!("{raw}<invalid {type_name}>"),
            (_, Some(reason)) => format!("{raw}<{type_name}: {reason}>"),
        }
    }
}

/// Some facts show only in a reading of the whole kind, which a mere line must not cost: whether a
/// communicator is hidden, and the envelope of one of UCX's requests.
fn as_listed(handles: &Handles, object: &Object) -> Option<Object> {
    let may_lack = match &object.detail {
        Detail::Communicator(_) => !object.predefined,
        Detail::Request(it) => it.purpose == RequestPurpose::PointToPoint && it.operation.is_none(),
        _ => false,
    };
    let listed = may_lack.then(|| handles.inventory(HandleKinds::from_iter([object.kind()])))?;
    (listed.objects.into_iter()).find(|it| it.handle == object.handle)
}

/// A variable, as the debugger gives it.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub type_name: &'a str,
    pub address: Address,
    pub bytes: &'a [u8],
}
