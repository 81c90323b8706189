//! Choosing an instruction set at run time.
//!
//! Each hot loop is compiled once per level, by inlining it into a function that enables the
//! level's features. A loop is plain Rust where the compiler vectorises that well, and is written
//! on `fearless_simd`'s portable vectors where it does not.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use decilane_dtype::{Error, Result, error};
use fearless_simd::Level;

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
    /// x86-64 with the AVX-512 of Ice Lake and Zen 4.
    Avx512,
}

thread_local! {
    static CURRENT: Cell<Option<(SimdLevel, Token)>> = const { Cell::new(None) };
}

impl SimdLevel {
    const ALL: [Self; 4] = [Self::Scalar, Self::Neon, Self::Avx2, Self::Avx512];

    /// The levels that this CPU supports, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|level| level.token().is_some())
    }

    /// The level at which this thread's kernels run: the CPU's best, unless `DECILANE_SIMD` or
    /// [`scope`](Self::scope) caps it.
    #[inline]
    pub fn current() -> Self {
        CURRENT.get().unwrap_or_else(Self::first_use).0
    }

    #[cold]
    fn first_use() -> (Self, Token) {
        static DEFAULT: OnceLock<(SimdLevel, Token)> = OnceLock::new();
        let level = *DEFAULT.get_or_init(|| {
            crate::prefetch::tune();
            Self::env_cap().ok().flatten().unwrap_or(Self::Avx512).supported()
        });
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
        struct Restore(Option<(SimdLevel, Token)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.supported())));
        work()
    }

    fn supported(self) -> (Self, Token) {
        let mut at_most = Self::ALL.into_iter().rev().filter(|&level| level <= self);
        at_most.find_map(|level| Some((level, level.token()?))).expect("every CPU has the baseline")
    }

    fn token(self) -> Option<Token> {
        match self {
            Self::Scalar => baseline().map(Token::Baseline),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => baseline().map(Token::Baseline),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map(Token::Avx2),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512().map(Token::Avx512),
            _ => None,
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

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

fn baseline() -> Option<Baseline> {
    #[cfg(target_arch = "x86_64")]
    return Level::baseline().as_sse2();
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon();
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Some(Baseline::new())
}

/// `fearless_simd`'s own test also asks for `xsaves`, which some virtual machines hide.
#[cfg(target_arch = "x86_64")]
fn avx512() -> Option<fearless_simd::Avx512> {
    macro_rules! has_all {
        ($($feature:tt)+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
    }
    let is_supported = has_all!(
        "adx" "aes" "avx512bitalg" "avx512bw" "avx512cd" "avx512dq" "avx512f" "avx512ifma"
        "avx512vbmi" "avx512vbmi2" "avx512vl" "avx512vnni" "avx512vpopcntdq" "bmi1" "bmi2"
        "cmpxchg16b" "fma" "fxsr" "gfni" "lzcnt" "movbe" "pclmulqdq" "popcnt" "rdrand" "rdseed"
        "sha" "vaes" "vpclmulqdq" "xsave" "xsavec" "xsaveopt"
    );
    // SAFETY: these are the features that `assume_supported` lists, but for `xsaves`. Every CPU
    // with them has that too, and its two instructions are privileged, so no loop contains them.
    is_supported.then(|| unsafe { fearless_simd::Avx512::assume_supported() })
}

/// Proof that the CPU has a level.
#[derive(Clone, Copy)]
pub(crate) enum Token {
    Baseline(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

#[inline]
pub(crate) fn token() -> Token {
    CURRENT.get().unwrap_or_else(SimdLevel::first_use).1
}

/// Evaluates an expression at the current level, with `$simd` as its token. What it calls must be
/// `#[inline(always)]`, or that is compiled without the level's features.
macro_rules! with_simd {
    (|$simd:ident| $body:expr) => {
        match $crate::simd::token() {
            $crate::simd::Token::Baseline($simd) => $crate::simd::out_of_line(
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                move || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                move || $body,
            ),
        }
    };
}
pub(crate) use with_simd;

/// Evaluates an expression with `$simd` as the current level's token, if that fuses multiplication
/// and addition. The expression enables the level's features itself.
macro_rules! with_fma {
    (|$simd:ident| $body:expr) => {
        match $crate::simd::token() {
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Token::Baseline($simd) => Some($body),
            #[cfg(not(target_arch = "aarch64"))]
            $crate::simd::Token::Baseline(_) => None,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => Some($body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($simd) => Some($body),
        }
    };
}
pub(crate) use with_fma;

/// Runs a plain loop that the compiler can vectorise, at the current [`SimdLevel`]. Mark `body`
/// `#[inline(always)]`, or it may be compiled for the baseline only.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    with_simd!(|_simd| body())
}

/// Runs a loop of wide multiplications or divisions. It gains from BMI2 but not from wider
/// vectors, so there is no AVX-512 copy.
#[inline(always)]
pub(crate) fn limb_by_limb<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = match token() {
        Token::Baseline(_) => None,
        Token::Avx2(avx2) => Some(avx2),
        Token::Avx512(avx512) => fearless_simd::Simd::level(avx512).as_avx2(),
    } {
        return fearless_simd::Simd::vectorize(avx2, body);
    }
    out_of_line(body)
}

/// Keeps a loop that calls this from being vectorised or interleaved. Around wide multiplications
/// that moves every limb through a vector register or the stack, at half the speed.
#[inline(always)]
pub(crate) fn stay_scalar() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// As for the other levels, so that a caller's many loops do not share one stack frame.
#[inline(never)]
pub(crate) fn out_of_line<R>(body: impl FnOnce() -> R) -> R {
    body()
}
