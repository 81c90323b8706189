//! Exact numbers that may hold square roots.
//!
//! A value with a root is kept as the operations that made it. To round it, it is enclosed between
//! two binary fractions, with more and more places until they agree on the result. They never would
//! for a value that lies on a boundary, as `sqrt(2) * sqrt(2)` does. That case is settled by a
//! separation bound: a value that is not zero is at least so far from it. The bound is that of
//! Burnikel, Funke, Mehlhorn, Schirra and Schmitt, "A separation bound for real algebraic
//! expressions" (2001).

use std::fmt;
use std::rc::Rc;

use decilane_dtype::{Result, bail};
use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{One, Signed, Zero};

use super::ratio::{MAX_BITS, Ratio, Truncated, too_large};

/// The binary places of the first enclosure, and of the last. That is about 20,000 digits.
const FIRST_PLACES: u64 = 64;
const MAX_PLACES: u64 = 1 << 16;

#[derive(Clone)]
pub(super) enum Number {
    Rational(Ratio),
    WithRoots(Rc<Radical>),
}

pub(super) struct Radical {
    form: Form,
    height: Height,
}

enum Form {
    Sum(Number, Number),
    Product(Number, Number),
    Inverse(Number),
    Power(Number, u32),
    Root(Number),
}

/// A value is a quotient of two algebraic integers, of degree at most `2^roots`. These are the bits
/// of a bound on each and on its conjugates.
#[derive(Clone, Copy)]
struct Height {
    upper: u64,
    lower: u64,
    roots: u32,
}

impl Height {
    /// A value that is not zero has at least the magnitude `2^-separation`.
    fn separation(self) -> u64 {
        let conjugates = 2u64.saturating_pow(self.roots) - 1;
        self.upper.saturating_mul(conjugates).saturating_add(self.lower)
    }
}

/// Bounds on a value, in units of some binary place.
#[derive(Clone)]
struct Enclosure {
    low: BigInt,
    high: BigInt,
}

impl Enclosure {
    fn times(&self, other: &Self, places: u64) -> Option<Self> {
        let (own, others) = ([&self.low, &self.high], [&other.low, &other.high]);
        let mut corners = Vec::from_iter(own.iter().flat_map(|&a| others.map(|b| a * b)));
        corners.sort();
        let product = Self { low: &corners[0] >> places, high: (&corners[3] >> places) + 1 };
        (product.bits() <= MAX_BITS).then_some(product)
    }

    fn bits(&self) -> u64 {
        self.low.bits().max(self.high.bits())
    }

    fn sign(&self) -> Option<Sign> {
        (self.low.is_positive() || self.high.is_negative()).then(|| self.low.sign())
    }
}

impl Number {
    pub(super) fn whole(value: impl Into<BigInt>) -> Self {
        Self::Rational(Ratio::scaled(value, 0))
    }

    fn of(form: Form) -> Self {
        let height = match &form {
            Form::Sum(a, b) | Form::Product(a, b) => {
                let (a, b) = (a.height(), b.height());
                let upper = match form {
                    Form::Sum(..) => (a.upper + b.lower).max(a.lower + b.upper) + 1,
                    _ => a.upper + b.upper,
                };
                Height { upper, lower: a.lower + b.lower, roots: a.roots + b.roots }
            }
            Form::Inverse(a) => {
                let Height { upper, lower, roots } = a.height();
                Height { upper: lower, lower: upper, roots }
            }
            Form::Power(a, exponent) => {
                let (a, times) = (a.height(), u64::from(*exponent));
                Height { upper: a.upper * times, lower: a.lower * times, ..a }
            }
            // The root of `u / l` is that of `u * l`, over `l`.
            Form::Root(a) => {
                let a = a.height();
                Height { upper: (a.upper + a.lower).div_ceil(2), roots: a.roots + 1, ..a }
            }
        };
        Self::WithRoots(Rc::new(Radical { form, height }))
    }

    fn height(&self) -> Height {
        match self {
            Self::WithRoots(radical) => radical.height,
            Self::Rational(ratio) => {
                let Ratio { numerator, denominator, .. } = ratio.clone().unscaled();
                Height { upper: numerator.bits(), lower: denominator.bits(), roots: 0 }
            }
        }
    }

    pub(super) fn unless_too_large(self) -> Result<Self> {
        let bits = match &self {
            Self::Rational(ratio) => ratio.bits(),
            Self::WithRoots(radical) => radical.height.upper.max(radical.height.lower),
        };
        if bits > MAX_BITS { Err(too_large()) } else { Ok(self) }
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Rational(ratio) => Self::Rational(ratio.negated()),
            other => other.times(Self::whole(-1)),
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Rational(a), Self::Rational(b)) => Self::Rational(a.plus(b)),
            (a, b) => Self::of(Form::Sum(a, b)),
        }
    }

    pub(super) fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Rational(a), Self::Rational(b)) => Self::Rational(a.times(&b)),
            (a, b) => Self::of(Form::Product(a, b)),
        }
    }

    pub(super) fn over(self, divisor: Self) -> Result<Self> {
        if divisor.sign()? == Sign::NoSign {
            bail!(
                DivisionByZero,
                "{self} / {divisor} has no value; leave out the rows whose divisor is zero"
            );
        }
        Ok(match (self, divisor) {
            (Self::Rational(a), Self::Rational(b)) => Self::Rational(a.over(b)),
            (a, b) => a.times(Self::of(Form::Inverse(b))),
        })
    }

    pub(super) fn power(self, exponent: &Self) -> Result<Self> {
        let exponent = match exponent {
            Self::Rational(ratio) => ratio.as_exponent()?,
            other => other.approximation()?.as_exponent()?,
        };
        let base = if exponent < 0 { Self::whole(1).over(self)? } else { self };
        Ok(match base {
            Self::Rational(ratio) => Self::Rational(ratio.power(exponent.unsigned_abs())?),
            other => Self::of(Form::Power(other, exponent.unsigned_abs())),
        })
    }

    pub(super) fn root(self) -> Result<Self> {
        match self.sign()? {
            Sign::Plus => Ok(Self::of(Form::Root(self))),
            Sign::NoSign => Ok(Self::whole(0)),
            Sign::Minus => bail!(
                InvalidArgument,
                "{self} has no square root; leave out the rows in which it is negative"
            ),
        }
    }

    pub(super) fn sign(&self) -> Result<Sign> {
        let separation = match self {
            Self::Rational(ratio) => return Ok(ratio.numerator.sign()),
            Self::WithRoots(radical) => radical.height.separation(),
        };
        self.refine(|bounds, places| {
            let is_zero = bounds.bits().saturating_add(separation) <= places;
            bounds.sign().or(is_zero.then_some(Sign::NoSign))
        })
    }

    pub(super) fn truncated(self) -> Result<Truncated> {
        if let Self::Rational(ratio) = self {
            return Ok(ratio.truncated());
        }
        // The value is less than 1 away from this integer.
        let (near, is_above) = self.refine(|Enclosure { low, high }, places| {
            let near = high >> places;
            let is_above = *low > &near << places;
            ((high - low).bits() < places).then_some((near, is_above))
        })?;
        let side = if is_above { Sign::Plus } else { self.plus(Self::whole(-&near)).sign()? };
        let is_negative = near.is_negative() || (near.is_zero() && side == Sign::Minus);
        let is_nearer_to_zero = side != Sign::NoSign && near.sign() == -side;
        let magnitude = near.into_parts().1 - u32::from(is_nearer_to_zero);
        Ok(Truncated { magnitude, is_negative, is_exact: side == Sign::NoSign })
    }

    /// The value to six places, and half a unit further if more follow.
    fn approximation(&self) -> Result<Ratio> {
        let whole = self.clone().times(Self::whole(1_000_000)).truncated()?;
        let halves = BigInt::from(whole.magnitude * 2u32 + u32::from(!whole.is_exact));
        let numerator = if whole.is_negative { -halves } else { halves };
        Ok(Ratio { numerator, denominator: 2_000_000.into(), scale: 0 })
    }

    /// Encloses the value more and more tightly, until that settles a question.
    fn refine<T>(&self, settle: impl Fn(&Enclosure, u64) -> Option<T>) -> Result<T> {
        let mut places = FIRST_PLACES;
        while places <= MAX_PLACES {
            if let Some(answer) = self.enclose(places).and_then(|bounds| settle(&bounds, places)) {
                return Ok(answer);
            }
            places *= 2;
        }
        bail!(
            InvalidArgument,
            "roots to 20,000 digits do not settle how this formula rounds; round some of them first"
        )
    }

    /// `None` if so many places cannot tell a divisor from zero.
    fn enclose(&self, places: u64) -> Option<Enclosure> {
        let radical = match self {
            Self::WithRoots(radical) => radical,
            Self::Rational(ratio) => {
                let Ratio { numerator, denominator, .. } = ratio.clone().unscaled();
                let low = (numerator << places).div_floor(&denominator);
                return Some(Enclosure { high: &low + 1, low });
            }
        };
        match &radical.form {
            Form::Sum(a, b) => {
                let (a, b) = (a.enclose(places)?, b.enclose(places)?);
                Some(Enclosure { low: a.low + b.low, high: a.high + b.high })
            }
            Form::Product(a, b) => a.enclose(places)?.times(&b.enclose(places)?, places),
            Form::Inverse(a) => a.enclose(places).and_then(|a| inverse(&a, places)),
            Form::Power(a, exponent) => power(&a.enclose(places)?, *exponent, places),
            Form::Root(a) => a.enclose(places).map(|a| root(a, places)),
        }
    }
}

fn inverse(bounds: &Enclosure, places: u64) -> Option<Enclosure> {
    bounds.sign()?;
    let one = BigInt::one() << (2 * places);
    Some(Enclosure { low: one.div_floor(&bounds.high), high: one.div_floor(&bounds.low) + 1 })
}

fn power(base: &Enclosure, exponent: u32, places: u64) -> Option<Enclosure> {
    let one = BigInt::one() << places;
    let mut power = Enclosure { low: one.clone(), high: one };
    for bit in (0..u32::BITS - exponent.leading_zeros()).rev() {
        power = power.times(&power, places)?;
        if exponent >> bit & 1 == 1 {
            power = power.times(base, places)?;
        }
    }
    Some(power)
}

/// The value is positive, though its lower bound may not be.
fn root(Enclosure { low, high }: Enclosure, places: u64) -> Enclosure {
    let low = (low.max(BigInt::zero()) << places).sqrt();
    Enclosure { low, high: (high << places).sqrt() + 1 }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rational(ratio) => ratio.fmt(f),
            other => match other.approximation() {
                Ok(ratio) => ratio.fmt(f),
                Err(_) => f.write_str("a value with roots"),
            },
        }
    }
}
