//! How a datatype was built, in the words of the calls that built it.

use mpiscope_inspect::model::{Combiner, DatatypeNode};

use super::phrases::numbers;

/// The most lines of a tree. Shared parts could otherwise make it exponentially long.
const MOST_LINES: usize = 40;

/// `vector of MPI_INT`, or nothing for a predefined type.
pub fn outline(tree: &[DatatypeNode]) -> Option<String> {
    let root = tree.first()?;
    let constructor = constructor(root.combiner?)?;
    Some(match root.parts[..] {
        [] => constructor.to_owned(),
        [part] => format!("{constructor} of {}", short_name(node(tree, part))),
        _ => format!("{constructor} of {} blocks", root.parts.len()),
    })
}

/// One line for each call, with its parts below it. Nothing for a predefined type.
pub fn tree(tree: &[DatatypeNode]) -> Vec<String> {
    let mut lines = Vec::new();
    if outline(tree).is_some() {
        add_lines(tree, Some(0), 0, &mut lines);
    }
    if lines.len() > MOST_LINES {
        lines[MOST_LINES] = "and more, which the JSON form has".to_owned();
    }
    lines
}

fn add_lines(tree: &[DatatypeNode], place: Option<u32>, depth: usize, lines: &mut Vec<String>) {
    let node = node(tree, place);
    let line = match node.and_then(|node| Some((call(node)?, &node.name))) {
        Some((call, name)) if depth > 0 && !name.is_empty() => format!("{call} \"{name}\""),
        Some((call, _)) => call,
        None => short_name(node).to_owned(),
    };
    lines.push(format!("{}{line}", "  ".repeat(depth)));
    for &part in node.iter().flat_map(|node| &node.parts) {
        if lines.len() > MOST_LINES {
            break;
        }
        add_lines(tree, part, depth + 1, lines);
    }
}

fn node(tree: &[DatatypeNode], place: Option<u32>) -> Option<&DatatypeNode> {
    tree.get(place? as usize)
}

fn short_name(node: Option<&DatatypeNode>) -> &str {
    let name = node.map(|it| it.name.as_str()).filter(|it| !it.is_empty());
    let constructor = || constructor(node?.combiner?);
    name.or_else(constructor).unwrap_or("an unknown type")
}

fn constructor(combiner: Combiner) -> Option<&'static str> {
    signature(combiner).map(|(name, _)| name)
}

/// Where an argument lies among those that `MPI_Type_get_contents` gives.
#[derive(Clone, Copy)]
enum Argument {
    Integer(&'static str),
    /// The integer that gives the length of the arrays after it.
    Length,
    Integers(&'static str),
    Address(&'static str),
    Addresses(&'static str),
}

fn signature(combiner: Combiner) -> Option<(&'static str, &'static [Argument])> {
    use Argument::*;
    const COUNT: Argument = Integer("count");
    const BLOCK: Argument = Integer("blocklength");
    const BLOCKS: Argument = Integers("blocklengths");
    const INDICES: Argument = Integers("displacements");
    const OFFSETS: Argument = Addresses("displacements");
    Some(match combiner {
        Combiner::Named => return None,
        Combiner::Dup => ("dup", &[]),
        Combiner::Contiguous => ("contiguous", &[COUNT]),
        Combiner::Vector => ("vector", &[COUNT, BLOCK, Integer("stride")]),
        Combiner::Hvector => ("hvector", &[COUNT, BLOCK, Address("stride")]),
        Combiner::Indexed => ("indexed", &[Length, BLOCKS, INDICES]),
        Combiner::Hindexed => ("hindexed", &[Length, BLOCKS, OFFSETS]),
        Combiner::IndexedBlock => ("indexed_block", &[Length, BLOCK, INDICES]),
        Combiner::HindexedBlock => ("hindexed_block", &[Length, BLOCK, OFFSETS]),
        Combiner::Struct => ("struct", &[Length, BLOCKS, OFFSETS]),
        Combiner::Subarray => (
            "subarray",
            &[
                Length,
                Integers("sizes"),
                Integers("subsizes"),
                Integers("starts"),
                Integer("order"),
            ],
        ),
        Combiner::Darray => (
            "darray",
            &[
                Integer("size"),
                Integer("rank"),
                Length,
                Integers("gsizes"),
                Integers("distribs"),
                Integers("dargs"),
                Integers("psizes"),
                Integer("order"),
            ],
        ),
        Combiner::F90Real => ("f90_real", &[Integer("p"), Integer("r")]),
        Combiner::F90Complex => ("f90_complex", &[Integer("p"), Integer("r")]),
        Combiner::F90Integer => ("f90_integer", &[Integer("r")]),
        Combiner::Resized => ("resized", &[Address("lb"), Address("extent")]),
    })
}

/// `vector(count=3, blocklength=2, stride=4)`. An argument that is missing is left out.
fn call(node: &DatatypeNode) -> Option<String> {
    let (name, arguments) = signature(node.combiner?)?;
    let (mut integers, mut addresses) = (&node.integers[..], &node.addresses[..]);
    let mut length = 0;
    let words = arguments.iter().filter_map(|&argument| {
        let (label, value) = match argument {
            Argument::Length => {
                length = usize::try_from(*integers.split_off_first()?).ok()?;
                return None;
            }
            Argument::Integer(label) => (label, integers.split_off_first()?.to_string()),
            Argument::Integers(label) => (label, numbers(integers.split_off(..length)?)),
            Argument::Address(label) => (label, addresses.split_off_first()?.to_string()),
            Argument::Addresses(label) => (label, numbers(addresses.split_off(..length)?)),
        };
        Some(format!("{label}={value}"))
    });
    Some(format!("{name}({})", Vec::from_iter(words).join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_that_contains_itself_still_ends() {
        let endless = [DatatypeNode {
            name: String::new(),
            combiner: Some(Combiner::Struct),
            integers: vec![2, 1, 1],
            addresses: vec![0],
            parts: vec![Some(0), Some(0), Some(7), None],
        }];
        let lines = tree(&endless);
        assert_eq!(lines.len(), MOST_LINES + 1);
        assert_eq!(lines[1], "  struct(blocklengths=[1, 1])");
    }
}
