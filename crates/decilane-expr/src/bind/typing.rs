//! What the types of a formula's operands say about its value.

use decilane_dtype::internal::{DecimalDTypeInternals, RescalePlan};
use decilane_dtype::{DecimalDType, MAX_PRECISION, NumericOp, Result, Rounding, TypeRules};

/// More digits than matter to any type.
const UNBOUNDED: i32 = 100_000;

const UINT256_DIGITS: i32 = 78;

/// The digits that a sum gains.
const SUM_DIGITS: i32 = 10;

/// The most digits that Arrow's Decimal128 holds, so that a result stays in that type.
const LEAST_ROUNDED_DIGITS: u8 = 38;

/// Bounds on an exact value, in digits. Its magnitude is below `10^upper`, and it is a whole multiple
/// of `10^-scale / d`, for some `d` up to `10^denominator`.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) upper: i32,
    pub(super) scale: i32,
    pub(super) denominator: i32,
}

impl Size {
    fn new(upper: i64, scale: i64, denominator: i64) -> Self {
        let [upper, scale, denominator] = [upper, scale, denominator]
            .map(|digits| digits.clamp((-UNBOUNDED).into(), UNBOUNDED.into()) as i32);
        Self { upper, scale, denominator }
    }

    fn of(dtype: DecimalDType) -> Self {
        Self { upper: dtype.digits_before_point(), scale: dtype.scale().into(), denominator: 0 }
    }

    /// A value that is not zero has at least the magnitude `10^-finest`.
    pub(super) fn finest(self) -> i32 {
        self.scale + self.denominator
    }

    /// Whether every value is a decimal of this scale.
    pub(super) fn is_exact_at(self, scale: i32) -> bool {
        self.denominator == 0 && self.scale <= scale
    }

    fn apply(self, op: NumericOp, other: Self) -> Self {
        let (a, b) = (self, other);
        let [upper, scale, denominator] = match op {
            NumericOp::Mul => {
                [a.upper + b.upper + 1, a.scale + b.scale, a.denominator + b.denominator]
            }
            NumericOp::Div => {
                let divisor_digits = (b.upper + b.finest()).max(1);
                [a.upper + b.finest(), a.scale - b.scale, a.denominator + divisor_digits]
            }
            _ => [a.upper.max(b.upper) + 1, a.scale.max(b.scale), a.denominator + b.denominator],
        };
        Self::new(upper.into(), scale.into(), denominator.into())
    }
}

/// The furthest that a formula goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Sums and products. Where nothing rounds them, each operator is checked by its own type.
    Plain,
    /// A power, or a formula over a `uint256`. It ends in a decimal, which only its result must fit.
    Power,
    /// A quotient or a root.
    Quotient,
}

#[derive(Clone, Copy)]
pub(super) struct Typing {
    pub(super) size: Size,
    pub(super) class: Class,
    /// Its type where nothing rounds it, by the rule of each operator in turn, if those give one.
    pub(super) bare: Option<DecimalDType>,
    /// Whether its operators, one after another, give the exact value and cannot overflow.
    pub(super) is_stepwise: bool,
}

impl Typing {
    pub(super) fn of(dtype: DecimalDType) -> Self {
        Self { size: Size::of(dtype), class: Class::Plain, bare: Some(dtype), is_stepwise: true }
    }

    pub(super) fn unsigned() -> Self {
        let size = Size { upper: UINT256_DIGITS, scale: 0, denominator: 0 };
        let bare = Some(DecimalDType::widest_whole());
        Self { size, class: Class::Power, bare, is_stepwise: false }
    }

    /// It is no larger than either operand.
    pub(super) fn remainder(self, divisor: Self) -> Self {
        let sum = self.apply(NumericOp::Add, divisor);
        let size = Size { upper: self.size.upper.min(divisor.size.upper), ..sum.size };
        let bare =
            sum.bare.and_then(|sum| DecimalDType::for_digits(size.upper, sum.scale().into()).ok());
        Self { size, bare, ..sum }
    }

    /// A stepwise formula is as good as a column of its type.
    fn settled(self) -> Self {
        match self.bare.filter(|_| self.is_stepwise) {
            Some(dtype) => Self { size: Size::of(dtype), ..self },
            None => Self { is_stepwise: false, ..self },
        }
    }

    pub(super) fn apply(self, op: NumericOp, other: Self) -> Self {
        let size = self.size.apply(op, other.size);
        let operands = self.bare.zip(other.bare);
        // The rule gives a product one digit that it never needs.
        let digits = size.upper + size.scale - i32::from(op == NumericOp::Mul);
        let always_fits = op != NumericOp::Div && digits <= MAX_PRECISION.into();
        let own_class = if op == NumericOp::Div { Class::Quotient } else { Class::Plain };
        Self {
            size,
            class: own_class.max(self.class).max(other.class),
            bare: operands.and_then(|(a, b)| TypeRules::default().operator_type(op, a, b).ok()),
            is_stepwise: self.is_stepwise && other.is_stepwise && always_fits,
        }
        .settled()
    }

    /// Divided by a constant that is `10^exponent`. The scale grows as far as that needs.
    pub(super) fn shifted(self, divisor: Self, exponent: i32) -> Self {
        let quotient = self.apply(NumericOp::Div, divisor);
        let size = Size {
            upper: self.size.upper - exponent,
            scale: self.size.scale + exponent,
            ..self.size
        };
        let bare = self.bare.zip(quotient.bare).and_then(|(dividend, usual)| {
            let needed = (i32::from(dividend.scale()) + exponent).min(MAX_PRECISION.into());
            DecimalDType::for_digits(usual.digits_before_point(), needed.max(usual.scale().into()))
                .ok()
        });
        let holds_all = |dtype: DecimalDType| {
            size.upper <= dtype.digits_before_point() && size.is_exact_at(dtype.scale().into())
        };
        let is_stepwise = self.is_stepwise
            && exponent.unsigned_abs() <= MAX_PRECISION.into()
            && bare.is_some_and(holds_all);
        Self { size, bare, is_stepwise, ..quotient }.settled()
    }

    /// As so many factors. `None` is an exponent that depends on the row.
    pub(super) fn power(self, exponent: Option<i32>) -> Self {
        let Some(exponent) = exponent else {
            return Self::untyped(UNBOUNDED);
        };
        let count = i64::from(exponent.unsigned_abs());
        let repeated = |Size { upper, scale, denominator }: Size| match count {
            0 => Size::new(1, 0, 0),
            _ => Size::new(
                count * i64::from(upper + 1) - 1,
                count * i64::from(scale),
                count * i64::from(denominator),
            ),
        };
        let bare = self.bare.map(|dtype| repeated(Size::of(dtype)));
        let product = Self {
            size: repeated(self.size),
            class: self.class.max(Class::Power),
            bare: bare.and_then(|size| DecimalDType::for_digits(size.upper, size.scale).ok()),
            is_stepwise: false,
        };
        let one = Self::of(DecimalDType::try_new(1, 0).expect("a possible type"));
        if exponent < 0 { one.apply(NumericOp::Div, product) } else { product }
    }

    pub(super) fn root(self) -> Self {
        Self::untyped((self.size.upper + 1).div_euclid(2))
    }

    pub(super) fn untyped(upper: i32) -> Self {
        let size = Size { upper, scale: 0, denominator: UNBOUNDED };
        Self { size, class: Class::Quotient, bare: None, is_stepwise: false }
    }

    /// One or the other.
    pub(super) fn or(self, other: Self) -> Self {
        let joint = |a: Size, b: Size| Size {
            upper: a.upper.max(b.upper),
            scale: a.scale.max(b.scale),
            denominator: a.denominator.max(b.denominator),
        };
        let size = joint(self.size, other.size);
        let bare = self.bare.zip(other.bare).map(|(a, b)| joint(Size::of(a), Size::of(b)));
        let always_fits = size.upper + size.scale <= MAX_PRECISION.into();
        Self {
            size,
            class: self.class.max(other.class),
            bare: bare.and_then(|size| DecimalDType::for_digits(size.upper, size.scale).ok()),
            is_stepwise: self.is_stepwise && other.is_stepwise && always_fits,
        }
        .settled()
    }

    /// The sum of a stepwise formula is a value of its own, which must fit its type. That of quotients
    /// has no bound on its denominator, and is taken to be no finer than a mean of them.
    pub(super) fn sum(self) -> Self {
        let Size { upper, scale, denominator } = self.size;
        let denominator = if denominator == 0 { 0 } else { denominator + SUM_DIGITS };
        let size = Size { upper: upper + SUM_DIGITS, scale, denominator };
        Self { size, bare: self.bare.map(DecimalDType::sum_type), ..self }.settled()
    }

    pub(super) fn mean(self) -> Self {
        let size = Size { denominator: self.size.denominator + SUM_DIGITS, ..self.size };
        let bare = self.bare.map(DecimalDType::avg_type);
        Self { size, class: Class::Quotient, bare, is_stepwise: false }
    }

    /// The type that holds every value at a scale, with room for a carry.
    pub(super) fn at_scale(self, scale: i8) -> Result<DecimalDType> {
        DecimalDType::for_digits(self.size.upper + 1, scale.into())
    }

    /// The type of `multiply` or `divide`. A product has room for a carry already.
    pub(super) fn chosen(self, op: NumericOp, scale: i8) -> Result<DecimalDType> {
        DecimalDType::for_digits(self.size.upper + i32::from(op == NumericOp::Div), scale.into())
    }

    /// The type of `round`. Only a quotient gains places.
    pub(super) fn rounded(self, scale: i8) -> Result<DecimalDType> {
        match (self.class, self.bare) {
            (Class::Plain, Some(bare)) => {
                // A product with many places has few digits left before its point.
                let usual = RescalePlan::round(bare, scale, Rounding::Down).result();
                let needed = self.at_scale(usual.scale())?.precision().min(LEAST_ROUNDED_DIGITS);
                let is_cut_short = bare.precision() == MAX_PRECISION && usual.precision() < needed;
                if is_cut_short { DecimalDType::try_new(needed, usual.scale()) } else { Ok(usual) }
            }
            (Class::Power, Some(bare)) => self.at_scale(scale.min(bare.scale())),
            _ => self.at_scale(scale),
        }
    }
}
