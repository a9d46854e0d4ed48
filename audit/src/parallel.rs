//! Shares out an audit's reruns.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{AuditError, Options};

/// The results of `work` on each index below `count`, in order, from at most `threads` threads.
///
/// Threads of our own rather than rayon's, so that a kind that uses rayon never finds itself
/// waiting behind another node.
pub(crate) fn in_parallel<T: Send>(
    count: usize,
    threads: usize,
    options: &Options,
    work: impl Fn(usize) -> Result<T, AuditError> + Sync,
) -> Result<Vec<T>, AuditError> {
    const STACK: usize = 16 << 20;
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let worker = || {
        let mut results = Vec::new();
        while let Some(index) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count)
        {
            let result = if options.monitor.interrupted() {
                Err(AuditError::Interrupted)
            } else {
                work(index)
            };
            results.push((index, result.inspect_err(|_| next.store(count, Ordering::Relaxed))?));
            options.monitor.progress(done.fetch_add(1, Ordering::Relaxed) as u64 + 1, count as u64);
        }
        Ok::<_, AuditError>(results)
    };
    let mut results = BTreeMap::new();
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, worker);
        for thread in (0..threads.min(count).max(1)).map(spawn).collect::<Vec<_>>() {
            results
                .extend(thread?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results.into_values().collect())
    })
}
