//! The ways to compress, and the wire ids that each produces.

use decilane_byte_parts::{decimal_byte_parts_v1_id, decimal_byte_parts_v2_id};

/// A way to compress. It is used only if the edition permits every id that it produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// One value, or only nulls.
    Constant,
    /// Decimals whose values fit `i64`, as one integer part.
    Decimal,
    /// Wider decimals, as 64-bit parts.
    WideDecimal,
    /// Decimals that fit `i64` but for a few rows, which are cut out and left as they are.
    DecimalOutliers,
    /// Few distinct values.
    Dictionary,
    /// Small integers, with patches for the rest.
    BitPacking,
    /// Integers in a narrow range, or one among nulls.
    FrameOfReference,
    /// Integers of both signs near zero.
    ZigZag,
    /// Runs of equal integers.
    RunEnd,
    /// One integer, or a null, in most rows.
    Sparse,
    /// An arithmetic progression.
    Sequence,
    /// Integers close to their neighbours.
    Delta,
    /// Entropy-coded integers, in the compact mode.
    Pco,
    /// Text with frequent substrings.
    Fsst,
    /// Any text, in the compact mode.
    Zstd,
}

impl Scheme {
    pub(crate) const ALL: [Self; 15] = [
        Self::Constant,
        Self::Decimal,
        Self::WideDecimal,
        Self::DecimalOutliers,
        Self::Dictionary,
        Self::BitPacking,
        Self::FrameOfReference,
        Self::ZigZag,
        Self::RunEnd,
        Self::Sparse,
        Self::Sequence,
        Self::Delta,
        Self::Pco,
        Self::Fsst,
        Self::Zstd,
    ];

    /// The ids under which its result is written, apart from children that are compressed in turn.
    pub fn wire_ids(self) -> &'static [&'static str] {
        match self {
            Self::Constant => &["vortex.constant"],
            Self::Decimal => const { &[decimal_byte_parts_v1_id()] },
            Self::WideDecimal => const { &[decimal_byte_parts_v2_id()] },
            Self::DecimalOutliers => const { &["vortex.chunked", decimal_byte_parts_v1_id()] },
            Self::Dictionary => &["vortex.dict"],
            Self::BitPacking => &["fastlanes.bitpacked"],
            Self::FrameOfReference => &["fastlanes.for", "fastlanes.bitpacked"],
            Self::ZigZag => &["vortex.zigzag"],
            Self::RunEnd => &["vortex.runend"],
            Self::Sparse => &["vortex.sparse"],
            Self::Sequence => &["vortex.sequence"],
            Self::Delta => &["fastlanes.delta"],
            Self::Pco => &["vortex.pco"],
            Self::Fsst => &["vortex.fsst"],
            Self::Zstd => &["vortex.zstd"],
        }
    }

    /// Whether it trades much speed of reading for size.
    pub(crate) fn is_compact(self) -> bool {
        matches!(self, Self::Pco | Self::Zstd)
    }
}
