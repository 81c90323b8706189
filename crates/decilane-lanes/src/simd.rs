//! Choosing an instruction set at run time.
//!
//! Each hot loop is plain Rust, compiled once per level by inlining it into a function that
//! enables the level's features.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use decilane_dtype::{Error, Result, error};

/// An instruction set for which the kernels are compiled. Every level gives the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SimdLevel {
    /// What every CPU of the build target has.
    Scalar,
    /// Arm's NEON. It is part of the aarch64 baseline, so it is the same code as `Scalar` there.
    Neon,
    /// x86-64 with AVX2, FMA and BMI2.
    Avx2,
    /// x86-64 with AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

thread_local! {
    /// Only ever holds a level that this CPU supports.
    static CURRENT: Cell<Option<SimdLevel>> = const { Cell::new(None) };
}

impl SimdLevel {
    const ALL: [Self; 4] = [Self::Scalar, Self::Neon, Self::Avx2, Self::Avx512];

    /// The levels that this CPU supports, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.is_supported())
    }

    /// The level at which this thread's kernels run: the CPU's best, unless `DECILANE_SIMD` or
    /// [`scope`](Self::scope) caps it.
    #[inline]
    pub fn current() -> Self {
        CURRENT.get().unwrap_or_else(Self::first_use)
    }

    #[cold]
    fn first_use() -> Self {
        static DEFAULT: OnceLock<SimdLevel> = OnceLock::new();
        let level = *DEFAULT
            .get_or_init(|| Self::env_cap().ok().flatten().unwrap_or(Self::Avx512).supported());
        CURRENT.set(Some(level));
        level
    }

    /// The cap that `DECILANE_SIMD` sets. The kernels ignore a value that is an error here.
    pub fn env_cap() -> Result<Option<Self>> {
        let name = std::env::var_os("DECILANE_SIMD").filter(|name| !name.is_empty());
        name.map(|name| name.to_string_lossy().parse()).transpose()
    }

    /// Runs `work` on this thread at this level, or at the best one below it that the CPU has.
    pub fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<SimdLevel>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.supported())));
        work()
    }

    fn supported(self) -> Self {
        Self::available().filter(|&level| level <= self).last().unwrap_or(Self::Scalar)
    }

    fn is_supported(self) -> bool {
        match self {
            Self::Scalar => true,
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => x86::has_avx2(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => x86::has_avx512(),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }

    fn name(self) -> &'static str {
        ["scalar", "neon", "avx2", "avx512"][self as usize]
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for SimdLevel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                error!(
                    InvalidArgument,
                    "`{name}` is not a SIMD level; DECILANE_SIMD takes avx512, avx2, neon or scalar"
                )
            },
        )
    }
}

/// Runs a loop that vectorises. `body` must be `#[inline(always)]`, or it is compiled only once.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    match SimdLevel::current() {
        // SAFETY: the current level is always one that the CPU supports.
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx512 => unsafe { x86::with_avx512(body) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx2 => unsafe { x86::with_avx2(body) },
        _ => with_baseline(body),
    }
}

/// Runs a loop of wide multiplications or divisions. It gains from BMI2 but not from wider
/// vectors, so there is no AVX-512 copy.
#[inline(always)]
pub(crate) fn limb_by_limb<R>(body: impl FnOnce() -> R) -> R {
    match SimdLevel::current() {
        // SAFETY: the current level is supported, and both levels include these features.
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx2 | SimdLevel::Avx512 => unsafe { x86::with_avx2(body) },
        _ => with_baseline(body),
    }
}

// Out of line like the others, so that a caller's many loops do not share one stack frame.
#[inline(never)]
fn with_baseline<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    /// Defines a test for some features and a function that enables the same ones.
    macro_rules! level {
        ($has:ident, $with:ident: $($feature:tt),+) => {
            pub(super) fn $has() -> bool {
                $(is_x86_feature_detected!($feature))&&+
            }

            $(#[target_feature(enable = $feature)])+
            pub(super) fn $with<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
        };
    }

    level!(has_avx2, with_avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
    level!(has_avx512, with_avx512: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt",
        "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
}
