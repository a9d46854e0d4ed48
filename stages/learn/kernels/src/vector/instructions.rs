//! Which instructions the kernels use.

use std::cell::Cell;

/// A form of the kernels. All give the same bits, and a later one is faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instructions {
    /// Whatever the target always has.
    Portable,
    /// AVX2 and FMA.
    Avx2,
    /// Those, and AVX-512 F and DQ.
    Avx512,
}

thread_local! {
    static CHOSEN: Cell<Instructions> = Cell::new(Instructions::best());
}

impl Instructions {
    fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            let is_wide =
                is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq");
            return if is_wide { Self::Avx512 } else { Self::Avx2 };
        }
        Self::Portable
    }

    /// The forms that this processor can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Portable, Self::Avx2, Self::Avx512].into_iter().filter(|it| *it <= Self::best())
    }

    /// The form that this thread's kernels take. The processor can always run it.
    #[inline]
    pub fn chosen() -> Self {
        CHOSEN.get()
    }

    /// Runs `work` with this thread's kernels in this form.
    ///
    /// # Panics
    /// If it is not [available](Self::available).
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        assert!(self <= Self::best(), "this processor lacks {self:?}");
        let before = CHOSEN.replace(self);
        let result = work();
        CHOSEN.set(before);
        result
    }
}
