//! Work on several threads, started only where there is enough to share.
//!
//! A standing pool would have a thread for each core of a node, and spin beside the job's ranks.

use std::iter::from_fn;
use std::panic::resume_unwind;
use std::sync::{LazyLock, Mutex};
use std::thread;

/// This many of `/proc`'s processes take longer to read than a thread takes to start.
const PROCESSES_A_THREAD: usize = 32;

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// How many threads to give to reading about so many processes.
pub fn for_processes(count: usize) -> usize {
    match count / PROCESSES_A_THREAD {
        0 | 1 => 1,
        worthwhile => worthwhile.min(cores()),
    }
}

/// Applies `work` to each item, on at most so many threads, and keeps the order.
pub fn map<T: Send, R: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator + Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = items.into_iter().enumerate();
    let helpers = 1..threads.min(items.len());
    let queue = Mutex::new(items);
    let next = || queue.lock().ok()?.next();
    let share = || Vec::from_iter(from_fn(next).map(|(place, item)| (place, work(item))));
    let mut done = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, share).ok();
        let helpers = Vec::from_iter(helpers.map_while(spawn));
        let mut done = share();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|&(place, _)| place);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    #[test]
    fn items_are_worked_on_at_once_and_keep_their_order() {
        let all_at_work = Barrier::new(4);
        let double = |item: u32| {
            all_at_work.wait();
            2 * item
        };
        assert_eq!(super::map(4, 0..8, double), [0, 2, 4, 6, 8, 10, 12, 14]);
    }
}
