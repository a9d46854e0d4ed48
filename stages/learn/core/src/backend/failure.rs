//! A device's failures. Operations return no errors, so one that cannot run unwinds.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use arbiter_stage::StageError;

const SMALLER: &str =
    "halve `batch` and double `accumulate`, raise `shards`, or use a smaller model";

/// Unwinds to [`catching`], which returns `error`.
#[cfg(feature = "gpu")]
pub(crate) fn abandon(error: StageError) -> ! {
    resume_unwind(Box::new(error))
}

/// Runs `work`. burn reports some failed allocations by panicking, and those become errors too.
pub(crate) fn catching<R>(work: impl FnOnce() -> Result<R, StageError>) -> Result<R, StageError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| match panic.downcast() {
        Ok(error) => Err(*error),
        Err(panic) => match panic.downcast_ref::<String>().and_then(|text| shortage(text)) {
            Some(error) => Err(error),
            None => resume_unwind(panic),
        },
    })
}

/// A failure that the device reported in `text`.
pub(crate) fn reported(text: &str) -> StageError {
    shortage(text).unwrap_or_else(|| StageError::new(format!("the device failed: {text}")))
}

/// A tensor is too large for a kernel to address, however much memory is free.
pub(crate) fn past_binding_limit(sizes: &str) -> StageError {
    StageError::new(format!("a tensor is past the adapter's binding limit{sizes}"))
        .with_hint(SMALLER)
}

/// The wordings are those of cubecl's `IoError` and of wgpu.
fn shortage(text: &str) -> Option<StageError> {
    let text = text.to_lowercase();
    let says = |wordings: [&str; 2]| wordings.iter().any(|wording| text.contains(wording));
    if says(["can't allocate buffer", "buffertoobig"]) {
        return Some(past_binding_limit(""));
    }
    says(["out of device memory", "out of memory"])
        .then(|| StageError::new("the device ran out of memory").with_hint(SMALLER))
}
