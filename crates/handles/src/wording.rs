//! The extension's answers, in each format.

use std::ffi::c_int;

use mpiscope_abi::sys::{MPISCOPE_JSON, MPISCOPE_LINE, MPISCOPE_TEXT};
use mpiscope_inspect::model::{Dependents, Detail, HandleKinds, Object, RequestPurpose};
use mpiscope_inspect::{Address, ByteOrder, Handles, Target, Variable};
use mpiscope_report::handles::{self, Description};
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
        object
            .callback_mut()
            .into_iter()
            .for_each(|it| self.name(it));
        if format == Format::Line {
            let mut text = Text::default();
            text.line(Description::line(&object));
            return Ok(text.to_string().trim_end_matches('\n').to_owned());
        }
        let object = from_the_queues(handles, &object).unwrap_or(object);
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

    pub fn describe_variable(&self, value: Value, format: Format) -> Result<String> {
        let unknown = || Error::UnknownType(value.type_name.to_owned());
        let (kind, binding) = types::meaning(value.type_name).ok_or_else(unknown)?;
        let handles = self.handles()?;
        let object = match binding {
            Binding::Cxx => handles.cxx_object(kind, value.address)?,
            _ => handles.object_in(Variable {
                kind,
                fortran: binding == Binding::Fortran,
                address: value.address,
                bytes: value.bytes,
            })?,
        };
        match object {
            Some(object) => self.describe(&handles, object, format),
            None if binding == Binding::Underlying && format == Format::Line => Err(unknown()),
            None => Err(Error::NotFound(kind)),
        }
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
        let (type_name, reason) = (value.type_name, error.to_string());
        match (error, reason.lines().next()) {
            (Error::NotFound(_), _) | (_, None) => format!("{raw}<invalid {type_name}>"),
            (_, Some(reason)) => format!("{raw}<{type_name}: {reason}>"),
        }
    }
}

/// UCX shows a request's envelope only to a reading of all queues, which a mere line must not cost.
fn from_the_queues(handles: &Handles, request: &Object) -> Option<Object> {
    let Detail::Request(detail) = &request.detail else {
        return None;
    };
    if detail.purpose != RequestPurpose::PointToPoint || detail.operation.is_some() {
        return None;
    }
    let listed = handles.inventory(HandleKinds::from_iter([request.kind()]));
    (listed.objects.into_iter()).find(|it| it.handle == request.handle)
}

/// A variable, as the debugger gives it.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub type_name: &'a str,
    pub address: Address,
    pub bytes: &'a [u8],
}
