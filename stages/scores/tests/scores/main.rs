//! Tests of this crate, as one program so that it is linked once.

mod comparisons;
mod coverage;
mod fixtures;
mod folds;
mod gate;
mod metrics;
mod multilabel;
mod null;
mod populations;
mod rankings;
mod refusals;
mod scorers;
mod scripts;
mod selection;
mod texts;

#[global_allocator]
static ALLOCATOR: arbiter_scores::Metered<std::alloc::System> =
    arbiter_scores::Metered(std::alloc::System);
