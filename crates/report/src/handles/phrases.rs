//! Lists and names that stay short however much there is. They are ASCII, for gdb in any locale.

use std::fmt::Display;

use mpiscope_inspect::model::{Callback, CommunicatorRef, Group, Run};

/// How many items of a list are spelled out.
const MOST_ITEMS: usize = 12;

/// The first few of `total` items.
pub fn shortened(items: impl Iterator<Item = String>, total: usize, separator: &str) -> String {
    let listed = items.take(MOST_ITEMS).collect::<Vec<_>>().join(separator);
    match total.checked_sub(MOST_ITEMS) {
        None | Some(0) => listed,
        Some(more) => format!("{listed} and {more} more"),
    }
}

/// `[1, 2, 3]`.
pub fn numbers(values: &[impl Display]) -> String {
    let items = values.iter().map(ToString::to_string);
    format!("[{}]", shortened(items, values.len(), ", "))
}

/// `world ranks 0-3,9,7`, in the group's own order.
pub fn members(group: &Group) -> String {
    let noun = match group.size() {
        0 => return "no members".to_owned(),
        1 => "world rank",
        _ => "world ranks",
    };
    let mut told = 0;
    let runs = group.runs().take(MOST_ITEMS);
    let runs: Vec<_> = runs.inspect(|it| told += it.count).map(run).collect();
    match group.size() - told {
        0 => format!("{noun} {}", runs.join(",")),
        more => format!("{noun} {} and {more} more", runs.join(",")),
    }
}

fn run(run: &Run) -> String {
    let rank = |index: u32| i64::from(run.first) + i64::from(run.stride) * i64::from(index);
    let last = rank(run.count - 1);
    let ranks = match (run.count, run.stride) {
        (2.., 1) => format!("{}-{last}", run.first),
        (5.., _) => format!("{},{},...,{last}", run.first, rank(1)),
        (count, _) => Vec::from_iter((0..count).map(|index| rank(index).to_string())).join(","),
    };
    match run.foreign_job {
        Some(_) => format!("{ranks} of another job"),
        None => ranks,
    }
}

/// A callback's name. Without one, its address, which means something only in its `own` process.
pub fn function(callback: &Callback, own: bool) -> String {
    match &callback.name {
        Some(name) => name.clone(),
        None if own => format!("the function at {}", callback.address),
        None => "a function without a symbol".to_owned(),
    }
}

/// What to call a communicator that another object refers to.
pub fn communicator(reference: &CommunicatorRef) -> &str {
    match reference.name.as_str() {
        "" => "an unnamed communicator",
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use mpiscope_inspect::model::WorldRank;

    use super::*;

    fn words(ranks: impl IntoIterator<Item = u32>) -> String {
        members(&ranks.into_iter().map(WorldRank).collect())
    }

    #[test]
    fn members_keep_their_order_and_stay_short() {
        assert_eq!(words([0, 1, 2, 3, 9, 7]), "world ranks 0-3,9,7");
        assert_eq!(words((0..1000).rev()), "world ranks 999,998,...,0");
        assert!(words((0..1000).map(|rank| rank * rank)).ends_with("529 and 976 more"));
    }
}
