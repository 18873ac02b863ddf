//! Recovering the tags of unreceived messages from the sums that sender and receiver keep.

use mpiscope_inspect::model::{TagClass, Tally};
use mpiscope_inspect::recorder::table::{TAG_CLASSES, tag_class};

/// The most guesses at one class, which bounds the time that a corrupt snapshot can take.
const MOST_GUESSES: u64 = 4096;

/// Unreceived messages that are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    /// `None` if the tags are too many to recover.
    pub tag: Option<i32>,
    pub count: u64,
    /// The size of the last of them, if no other message of its class has been sent since.
    pub last_bytes: Option<u64>,
}

/// What the sender has counted in one class and the receiver has not, oldest first where known.
pub fn unreceived(sender: &TagClass, received: Tally) -> Vec<Batch> {
    let left = Tally {
        count: sender.sent.count.wrapping_sub(received.count),
        tags: sender.sent.tags.wrapping_sub(received.tags),
        check: sender.sent.check.wrapping_sub(received.check),
    };
    // The receiver is ahead if it was looked at later, and the sender is still sending.
    if left.count.cast_signed() <= 0 {
        return Vec::new();
    }
    let confirmed = |guess: &Vec<(u64, u64)>| {
        let mut tally = Tally::default();
        let in_class = |tag: &i32| tag_class(*tag) == sender.class as usize;
        let mut add = |&(tag, count): &(u64, u64)| {
            let tag = i32::try_from(tag).ok().filter(in_class);
            tag.map(|tag| tally.add(count.cast_signed(), tag)).is_some()
        };
        guess.iter().all(&mut add) && tally == left
    };
    let Some(tags) = guesses(left, sender).find(confirmed) else {
        return vec![Batch {
            tag: None,
            count: left.count,
            last_bytes: None,
        }];
    };
    let batch = |(tag, count)| Batch {
        tag: Some(tag as i32),
        count,
        last_bytes: (tag as i32 == sender.last_tag).then_some(sender.last_bytes),
    };
    tags.into_iter().map(batch).collect()
}

/// Lists of tags and counts that might have these sums.
fn guesses(left: Tally, sender: &TagClass) -> impl Iterator<Item = Vec<(u64, u64)>> {
    let Tally {
        count, tags: sum, ..
    } = left;
    let last = u64::from(sender.last_tag.cast_unsigned());
    let all_alike = vec![(sum / count, count)];
    let last_and_another = (1..count.min(MOST_GUESSES)).flat_map(move |few| [few, count - few]);
    let last_and_another = last_and_another.filter_map(move |lasts| {
        let rest = sum.checked_sub(last.checked_mul(lasts)?)?;
        Some(vec![(rest / (count - lasts), count - lasts), (last, lasts)])
    });
    let evenly_spaced = (3..=MOST_GUESSES).contains(&count).then(|| {
        let step = (last * count).checked_sub(sum)? / (count * (count - 1) / 2);
        (0..count)
            .rev()
            .map(|back| Some((last.checked_sub(back * step)?, 1)))
            .collect()
    });
    let smaller = (u64::from(sender.class)..sum / 2).step_by(TAG_CLASSES);
    let two = smaller.take(if count == 2 { MOST_GUESSES as usize } else { 0 });
    std::iter::once(all_alike)
        .chain(last_and_another)
        .chain(evenly_spaced.flatten())
        .chain(two.map(move |tag| vec![(tag, 1), (sum - tag, 1)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tags recovered when `left` are sent among others that are received.
    fn recovered(left: &[i32], received_last: Option<i32>) -> Vec<(Option<i32>, u64)> {
        let mut sender = TagClass {
            class: tag_class(left[0]) as u32,
            ..Default::default()
        };
        let mut received = Tally::default();
        for tag in (0..500)
            .map(|n| left[0] + n * TAG_CLASSES as i32)
            .chain(received_last)
        {
            sender.sent.add(1, tag);
            received.add(1, tag);
        }
        left.iter().for_each(|&tag| sender.sent.add(1, tag));
        sender.last_tag = received_last.unwrap_or(left[left.len() - 1]);
        let batches = unreceived(&sender, received);
        batches
            .iter()
            .map(|batch| (batch.tag, batch.count))
            .collect()
    }

    #[test]
    fn usual_patterns_are_recovered() {
        assert_eq!(recovered(&[43], Some(4)), [(Some(43), 1)]);
        assert_eq!(recovered(&[7; 9000], Some(20)), [(Some(7), 9000)]);
        assert_eq!(recovered(&[1, 1, 27], None), [(Some(1), 2), (Some(27), 1)]);
        assert_eq!(recovered(&[1, 40], Some(14)), [(Some(1), 1), (Some(40), 1)]);
        assert_eq!(
            recovered(&[2, 15, 28, 41], None),
            [2, 15, 28, 41].map(|tag| (Some(tag), 1))
        );
    }

    #[test]
    fn other_tags_are_unknown_rather_than_wrong() {
        // They have the sum of three times 26.
        assert_eq!(recovered(&[0, 13, 65], Some(26)), [(None, 3)]);
    }
}
