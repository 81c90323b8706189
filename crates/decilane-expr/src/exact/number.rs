//! Numbers that may hold square roots, or sums of rounded rows.
//!
//! A value with a root is kept as the operations that made it. To round it, it is enclosed between
//! two binary fractions, with more and more places until they agree on the result. They never would
//! for a value that lies on a boundary, as `sqrt(2) * sqrt(2)` does. That case is settled by a
//! separation bound: a value that is not zero is at least so far from it. The bound is that of
//! Burnikel, Funke, Mehlhorn, Schirra and Schmitt, "A separation bound for real algebraic
//! expressions" (2001).
//!
//! A sum of rounded rows is only known to lie in a range, so the enclosure of a value that holds one
//! stops tightening. If a boundary is then still inside it, the value counts as being on it.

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

/// A value counts as a whole number only if it is known to so many binary places. The rows of a sum
/// are carried far enough for that, unless the formula magnifies it beyond 152 digits.
const LEAST_KNOWN_PLACES: u64 = 20;

#[derive(Clone)]
pub(super) enum Number {
    Rational(Ratio),
    Enclosed(Rc<Real>),
}

pub(super) struct Real {
    form: Form,
    height: Height,
    has_range: bool,
}

enum Form {
    Sum(Number, Number),
    Product(Number, Number),
    Inverse(Number),
    Power(Number, u32),
    Root(Number),
    /// Anything from the one to the other.
    Range(Ratio, Ratio),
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
    fn of(ratio: &Ratio) -> Self {
        let of_scale = |digits: i32| (digits.max(0) as u64 * 10).div_ceil(3);
        let upper = ratio.numerator.bits() + of_scale(-ratio.scale);
        Self { upper, lower: ratio.denominator.bits() + of_scale(ratio.scale), roots: 0 }
    }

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
    fn around(ratio: &Ratio, places: u64) -> Self {
        let Ratio { numerator, denominator, .. } = ratio.clone().unscaled();
        let low = (numerator << places).div_floor(&denominator);
        Self { high: &low + 1, low }
    }

    fn width_bits(&self) -> u64 {
        (&self.high - &self.low).bits()
    }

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

    pub(super) fn between(least: Ratio, greatest: Ratio) -> Self {
        Self::of(Form::Range(least.unscaled(), greatest.unscaled()))
    }

    fn has_range(&self) -> bool {
        matches!(self, Self::Enclosed(real) if real.has_range)
    }

    fn of(form: Form) -> Self {
        let has_range = match &form {
            Form::Sum(a, b) | Form::Product(a, b) => a.has_range() || b.has_range(),
            Form::Inverse(a) | Form::Power(a, _) | Form::Root(a) => a.has_range(),
            Form::Range(..) => true,
        };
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
            Form::Range(least, _) => Height::of(least),
        };
        Self::Enclosed(Rc::new(Real { form, height, has_range }))
    }

    fn height(&self) -> Height {
        match self {
            Self::Enclosed(real) => real.height,
            Self::Rational(ratio) => Height::of(ratio),
        }
    }

    pub(super) fn unless_too_large(self) -> Result<Self> {
        let bits = match &self {
            Self::Rational(ratio) => ratio.bits(),
            Self::Enclosed(real) => real.height.upper.max(real.height.lower),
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
        if let Self::Rational(ratio) = &self
            && let Some(root) = ratio.exact_root()
        {
            return Ok(Self::Rational(root));
        }
        match self.sign()? {
            Sign::NoSign if !self.has_range() => Ok(Self::whole(0)),
            Sign::NoSign | Sign::Plus => Ok(Self::of(Form::Root(self))),
            Sign::Minus => bail!(
                InvalidArgument,
                "{self} has no square root; leave out the rows in which it is negative"
            ),
        }
    }

    pub(super) fn sign(&self) -> Result<Sign> {
        let separation = match self {
            Self::Rational(ratio) => return Ok(ratio.numerator.sign()),
            Self::Enclosed(real) => real.height.separation(),
        };
        self.refine(|bounds, places, is_tightest| {
            let is_zero = is_tightest || bounds.bits().saturating_add(separation) <= places;
            bounds.sign().or(is_zero.then_some(Sign::NoSign))
        })
    }

    pub(super) fn truncated(self) -> Result<Truncated> {
        if let Self::Rational(ratio) = self {
            return Ok(ratio.truncated());
        }
        // An integer that is less than 1 away from the value, and whether the value is surely above it.
        let nearby = self.refine(|bounds, places, is_tightest| {
            let near = &bounds.high >> places;
            let is_above = bounds.low > &near << places;
            let is_narrow = bounds.width_bits() + LEAST_KNOWN_PLACES <= places;
            let nearby = (is_above || is_narrow).then_some((near, is_above));
            (nearby.is_some() || is_tightest).then_some(nearby)
        })?;
        let Some((near, is_above)) = nearby else {
            bail!(
                InvalidArgument,
                "this formula magnifies a sum of quotients beyond the 172 places that its rows are carried to; move that factor into the sum"
            );
        };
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

    /// Encloses the value more and more tightly, until that settles a question. `settle` is given the
    /// enclosure, its places, and whether more places would not tighten it.
    fn refine<T>(&self, settle: impl Fn(&Enclosure, u64, bool) -> Option<T>) -> Result<T> {
        let (mut places, mut earlier_bits) = (FIRST_PLACES, None);
        while places <= MAX_PLACES {
            if let Some(bounds) = self.enclose(places) {
                let is_as_wide = |earlier: u64| bounds.width_bits() + 1 >= earlier + places / 2;
                let is_tightest = self.has_range() && earlier_bits.is_some_and(is_as_wide);
                if let Some(answer) = settle(&bounds, places, is_tightest) {
                    return Ok(answer);
                }
                earlier_bits = Some(bounds.width_bits());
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
        let real = match self {
            Self::Enclosed(real) => real,
            Self::Rational(ratio) => return Some(Enclosure::around(ratio, places)),
        };
        match &real.form {
            Form::Sum(a, b) => {
                let (a, b) = (a.enclose(places)?, b.enclose(places)?);
                Some(Enclosure { low: a.low + b.low, high: a.high + b.high })
            }
            Form::Product(a, b) => a.enclose(places)?.times(&b.enclose(places)?, places),
            Form::Inverse(a) => a.enclose(places).and_then(|a| inverse(&a, places)),
            Form::Power(a, exponent) => power(&a.enclose(places)?, *exponent, places),
            Form::Root(a) => a.enclose(places).map(|a| root(a, places)),
            Form::Range(least, greatest) => {
                let low = Enclosure::around(least, places).low;
                Some(Enclosure { low, high: Enclosure::around(greatest, places).high })
            }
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

/// The value is not negative, though a bound may be.
fn root(Enclosure { low, high }: Enclosure, places: u64) -> Enclosure {
    let [low, high] = [low, high].map(|bound| (bound.max(BigInt::zero()) << places).sqrt());
    Enclosure { low, high: high + 1 }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rational(ratio) => ratio.fmt(f),
            other => match other.approximation() {
                Ok(ratio) => ratio.fmt(f),
                Err(_) => f.write_str("a value"),
            },
        }
    }
}
