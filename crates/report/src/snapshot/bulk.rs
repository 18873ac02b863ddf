//! A rank's long lists, which a file keeps on lines of their own.
//!
//! No line then grows with a rank's requests, and a reader can pass over what it does not need.

use std::mem::take;

use mpiscope_inspect::Address;
use mpiscope_inspect::model::{
    Detail, Gap, HandleKind, Inventory, Object, Operation, Queue, Rank, RequestDetail,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::format::{Record, looks, queues};

/// The most operations or requests on a line. A rank with no more than this keeps them on its own.
/// A fuzzer's ranks are small, and must reach this code too.
const PER_LINE: usize = if cfg!(fuzzing) { 2 } else { 1024 };

/// Which long lists a reader needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The contents of queues.
    pub operations: bool,
    /// The requests among the objects.
    pub requests: bool,
}

impl Needs {
    /// Everything.
    pub const ALL: Self = Self {
        operations: true,
        requests: true,
    };

    /// Whether a line may hold something that is needed.
    pub(super) fn include(self, line: &[u8]) -> bool {
        (self.operations || !line.starts_with(br#"{"operations":"#))
            && (self.requests || !line.starts_with(br#"{"requests":"#))
    }
}

/// Where the `operations` and `requests` lines since the last `rank` line belong.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Placement {
    /// For each look, and in it each communicator's sends, receives and unexpected messages, how
    /// many of the operations come next. Null repeats the earlier look's queue in that place.
    queues: Vec<Vec<Option<u32>>>,
    /// The place of the requests among the latest look's objects, and how many there are.
    requests: Option<(u32, u32)>,
}

impl Placement {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.requests.is_none()
    }
}

/// An object that is a request and nothing more. This form is much quicker to parse.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Request {
    /// Its C handle.
    handle: Address,
    /// Its Fortran handle, if it has been given one.
    fortran: Option<i32>,
    /// What it does.
    detail: Box<RequestDetail>,
}

impl Request {
    fn fits(object: &Object) -> bool {
        matches!(object, Object {
            detail: Detail::Request(_),
            handle: _,
            fortran: _,
            name,
            predefined: false,
            info,
            attributes,
            errhandler: None,
        } if name.is_empty() && info.is_empty() && attributes.is_empty())
    }

    fn of(object: Object) -> Option<Self> {
        let Detail::Request(detail) = object.detail else {
            return None;
        };
        Some(Self {
            handle: object.handle,
            fortran: object.fortran,
            detail,
        })
    }

    fn into_object(self) -> Object {
        Object {
            fortran: self.fortran,
            ..Object::new(self.handle, Detail::Request(self.detail))
        }
    }
}

/// Long lists on their way into a rank.
#[derive(Default)]
pub(super) struct Bulk {
    needs: Needs,
    operations: Vec<Vec<Operation>>,
    requests: Vec<Request>,
}

/// Takes the long lists out of a rank, and gives `put` the lines that hold them.
pub(super) fn take_out<E>(
    rank: &mut Rank,
    mut put: impl FnMut(Record) -> Result<(), E>,
) -> Result<Placement, E> {
    let mut placement = Placement::default();
    let lengths = looks(rank).flat_map(|look| queues(look));
    let lengths = lengths.map(|queue| queue.operations().map_or(0, <[_]>::len));
    if lengths.sum::<usize>() > PER_LINE {
        let lists = take_queues(rank, &mut placement.queues);
        in_lines(lists.into_iter().flatten()).try_for_each(|it| put(Record::Operations(it)))?;
    }
    if let Some(Inventory { objects, .. }) = latest_objects(rank) {
        let first = objects.iter().take_while(|it| !Request::fits(it)).count();
        let count = objects[first..]
            .iter()
            .take_while(|it| Request::fits(it))
            .count();
        if count > PER_LINE {
            placement.requests = Some((first as u32, count as u32));
            let requests = objects.drain(first..first + count).filter_map(Request::of);
            in_lines(requests).try_for_each(|it| put(Record::Requests(it)))?;
        }
    }
    Ok(placement)
}

/// Empties every queue, and returns those that are no repeats.
fn take_queues(rank: &mut Rank, lengths: &mut Vec<Vec<Option<u32>>>) -> Vec<Vec<Operation>> {
    let mut lists: Vec<Vec<Operation>> = Vec::new();
    for look in looks(rank) {
        let earlier = lists.len();
        let mut length = |(place, queue): (usize, &mut Queue)| {
            let list = queue.operations_mut().map_or_default(take);
            (lists[..earlier].get(place) != Some(&list)).then(|| lists.push_mut(list).len() as u32)
        };
        lengths.push(queues(look).enumerate().map(&mut length).collect());
    }
    lists
}

fn in_lines<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = Vec<T>> {
    let lines = std::iter::repeat_with(move || Vec::from_iter(items.by_ref().take(PER_LINE)));
    lines.take_while(|line| !line.is_empty())
}

fn latest_objects(rank: &mut Rank) -> Option<&mut Inventory> {
    looks(rank).last()?.objects.as_mut()?.as_mut().ok()
}

impl Bulk {
    pub fn for_reading(needs: Needs) -> Self {
        Self {
            needs,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.requests.is_empty()
    }

    pub fn add_operations(&mut self, mut line: Vec<Operation>) {
        line.shrink_to_fit();
        self.operations.extend((!line.is_empty()).then_some(line));
    }

    pub fn add_requests(&mut self, line: Vec<Request>) {
        self.requests.extend(line);
    }

    /// Gives a rank all that was added, unless that differs from what `placement` counts.
    pub fn put_back(&mut self, rank: &mut Rank, placement: &Placement) -> Option<()> {
        let (operations, requests) = (take(&mut self.operations), take(&mut self.requests));
        if self.needs.operations {
            fill_queues(rank, &placement.queues, operations.into_iter().flatten())?;
        } else if !placement.queues.is_empty() {
            let all = looks(rank).flat_map(|look| queues(look));
            all.for_each(|queue| *queue = Queue::Unknown);
        }
        match placement.requests {
            None => requests.is_empty().then_some(())?,
            Some(_) if !self.needs.requests => latest_objects(rank)?.gaps.push(Gap {
                kind: HandleKind::Request,
                reason: "they were not read from the snapshot".to_owned(),
            }),
            Some((first, count)) => {
                let (objects, first) = (&mut latest_objects(rank)?.objects, first as usize);
                (first <= objects.len() && count as usize == requests.len()).then_some(())?;
                objects.splice(first..first, requests.into_iter().map(Request::into_object));
            }
        }
        Some(())
    }
}

fn fill_queues(
    rank: &mut Rank,
    lengths: &[Vec<Option<u32>>],
    mut operations: impl Iterator<Item = Operation>,
) -> Option<()> {
    let mut earlier = Vec::new();
    for (look, lengths) in looks(rank).zip(lengths) {
        let mut queues = Vec::from_iter(queues(look));
        (queues.len() == lengths.len()).then_some(())?;
        for (place, (queue, length)) in queues.iter_mut().zip(lengths).enumerate() {
            let list = match *length {
                None => repeated(earlier.get(place)?),
                Some(length) => exactly(length as usize, &mut operations)?,
            };
            match queue.operations_mut() {
                Some(listed) => *listed = list,
                None => list.is_empty().then_some(())?,
            }
        }
        earlier = queues;
    }
    operations.next().is_none().then_some(())
}

fn repeated(queue: &&mut Queue) -> Vec<Operation> {
    queue.operations().map_or_default(<[_]>::to_vec)
}

fn exactly<T>(count: usize, items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    let mut list = Vec::with_capacity(count.min(PER_LINE));
    list.extend(items.take(count));
    list.shrink_to_fit();
    (list.len() == count).then_some(list)
}
