//! Floats to decimals and back.

use crate::{DecimalDType, DecimalText, Result, Rounding, bail, i256};

/// The powers of ten that an `f64` holds exactly.
const EXACT_POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

impl DecimalDType {
    /// The unscaled value of a float's shortest round-trip text, rounded once. So `1.005` is
    /// 1.005, not the binary value just below it. Infinities and NaN are an overflow.
    pub(crate) fn unscaled_from_f64(self, value: f64, rounding: Rounding) -> Result<i256> {
        let text = &format!("{value:e}");
        if !value.is_finite() {
            bail!(Overflow, "{text} does not fit {self}, or any decimal; leave out such rows");
        }
        DecimalText::parse(text)?.to_unscaled(self, rounding)
    }

    fn scientific(self, unscaled: i256) -> String {
        format!("{unscaled}e{}", -i32::from(self.scale()))
    }
}

#[easy_ext::ext(DecimalFloatInternals)]
#[doc(hidden)]
pub impl DecimalDType {
    /// The float nearest to an unscaled value; ties go to the even one.
    #[inline]
    fn unscaled_to_f64(self, unscaled: i256) -> f64 {
        // One operation on two exact floats rounds once.
        if unscaled.significant_bits() <= f64::MANTISSA_DIGITS
            && let Some(power) = EXACT_POWERS.get(usize::from(self.scale().unsigned_abs()))
        {
            let exact = unscaled.to_words()[0] as i64 as f64;
            return if self.scale() < 0 { exact * power } else { exact / power };
        }
        self.scientific(unscaled).parse().expect("digits and an exponent make a float")
    }

    /// The `f32` nearest to an unscaled value, which is infinite beyond 3.4e38.
    fn unscaled_to_f32(self, unscaled: i256) -> f32 {
        self.scientific(unscaled).parse().expect("digits and an exponent make a float")
    }
}
