//! Keeping a host program's floating-point mode away from the kernels.
//!
//! A thread can be told to round downward, to flush tiny floats to zero or to trap on a zero
//! divisor, and the threads that it starts inherit that. Division's proofs need rounding to the
//! nearest, and it divides by whatever lies under a null.

use std::hint::black_box;

use crate::simd::out_of_line;

/// Runs `work` in IEEE 754's default mode, and then gives the thread its own mode back.
#[inline]
pub fn with_default_floats<R>(work: impl FnOnce() -> R) -> R {
    let own = register::read();
    let _restore = (!register::is_default(own)).then(|| {
        register::write(register::DEFAULT);
        Restore(own)
    });
    // The compiler takes the mode for a constant, and would move arithmetic across its changes.
    black_box(out_of_line(black_box(work)))
}

struct Restore(register::Mode);

impl Drop for Restore {
    fn drop(&mut self) {
        register::write(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// The value of MXCSR.
    pub(super) type Mode = u32;
    pub(super) const DEFAULT: Mode = 0x1f80;
    /// These record exceptions that have happened, and control nothing.
    const FLAGS: Mode = 0x3f;

    #[inline]
    pub(super) fn is_default(mode: Mode) -> bool {
        mode & !FLAGS == DEFAULT
    }

    #[inline]
    pub(super) fn read() -> Mode {
        let mut mode = 0;
        // SAFETY: this stores four bytes in `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn write(mode: Mode) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// The value of FPCR.
    pub(super) type Mode = u64;
    pub(super) const DEFAULT: Mode = 0;

    #[inline]
    pub(super) fn is_default(mode: Mode) -> bool {
        mode == DEFAULT
    }

    #[inline]
    pub(super) fn read() -> Mode {
        let mode;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    pub(super) fn write(mode: Mode) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the thread had before.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

/// On other processors, decimals are divided without floats.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Mode = u8;
    pub(super) const DEFAULT: Mode = 0;

    pub(super) fn is_default(_mode: Mode) -> bool {
        true
    }

    pub(super) fn read() -> Mode {
        DEFAULT
    }

    pub(super) fn write(_mode: Mode) {}
}
