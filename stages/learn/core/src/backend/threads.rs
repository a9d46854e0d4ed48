//! Jobs on a set of pools that have one thread each.

use std::sync::Mutex;

use arbiter_artifacts::lock;
use rayon::ThreadPool;

/// The results of `work` on each job, in the jobs' order.
pub(crate) fn share<J: Send, R: Send>(
    pools: &[ThreadPool],
    jobs: Vec<J>,
    work: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let pools = &pools[..pools.len().min(jobs.len()).max(1)];
    let queue = Mutex::new(jobs.into_iter().zip(&mut results));
    let next = || lock(&queue).next();
    on_each(pools, &|_| {
        while let Some((job, result)) = next() {
            *result = Some(work(job));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Runs `work` once on each pool's thread, and tells it that pool's place.
pub(crate) fn on_each(pools: &[ThreadPool], work: &(dyn Fn(usize) + Sync)) {
    match pools {
        [] => {}
        [first] => first.install(|| work(0)),
        [rest @ .., last] => last.in_place_scope(|scope| {
            scope.spawn(|_| work(rest.len()));
            on_each(rest, work);
        }),
    }
}
