//! Subnormal numbers count as zero, because most GPUs cannot compute with them.
#![allow(unsafe_code)]

/// Zero, with the same sign, if `value` is subnormal.
#[inline]
pub fn flush(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits })
}

/// Runs `work` with this thread's processor flushing subnormal arguments and results to zero.
///
/// That is set on x86-64 and on 64-bit ARM. Any other processor keeps them.
pub fn flushing<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(mode::Bits);

    impl Drop for Restore {
        fn drop(&mut self) {
            mode::set(self.0);
        }
    }

    // The compiler assumes the usual mode, so it must not move arithmetic across the change. It
    // cannot move what it cannot see.
    #[inline(never)]
    fn opaquely<T>(work: impl FnOnce() -> T) -> T {
        std::hint::black_box(std::hint::black_box(work)())
    }

    let before = mode::get();
    let _restore = (before & mode::FLUSH != mode::FLUSH).then(|| {
        mode::set(before | mode::FLUSH);
        Restore(before)
    });
    opaquely(work)
}

#[cfg(target_arch = "x86_64")]
mod mode {
    pub(super) type Bits = u32;
    /// MXCSR's "flush to zero" and "denormals are zero".
    pub(super) const FLUSH: Bits = 0x8040;

    #[inline]
    pub(super) fn get() -> Bits {
        let mut bits = 0;
        // SAFETY: it writes four bytes to `bits`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits
    }

    #[inline]
    pub(super) fn set(bits: Bits) {
        // SAFETY: only the two flags change, and no memory access depends on a subnormal number.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod mode {
    pub(super) type Bits = u64;
    /// FPCR's "flush to zero".
    pub(super) const FLUSH: Bits = 1 << 24;

    #[inline]
    pub(super) fn get() -> Bits {
        let bits;
        // SAFETY: it reads a register.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    #[inline]
    pub(super) fn set(bits: Bits) {
        // SAFETY: only the flag changes, and no memory access depends on a subnormal number.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod mode {
    pub(super) type Bits = u32;
    pub(super) const FLUSH: Bits = 1;

    pub(super) fn get() -> Bits {
        FLUSH
    }

    pub(super) fn set(_: Bits) {}
}
