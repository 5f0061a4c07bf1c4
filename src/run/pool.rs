//! A few threads over a list of jobs.

use std::sync::atomic::{AtomicUsize, Ordering};

/// More at once would run out of file descriptors before it gained anything.
pub const MAX_PARALLEL: usize = 64;

/// Calls `work` with each item and its index, on at most `jobs` threads, starting items in order.
/// The results are in the order of the items.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(usize, &T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            done.push((index, work(index, item)));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..jobs.min(items.len()).min(MAX_PARALLEL))
            .map(|_| scope.spawn(super::interrupt::inheriting(drain)))
            .collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
