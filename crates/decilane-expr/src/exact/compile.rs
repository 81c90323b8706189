//! Writing a formula as one numerator over one denominator, in steps on plain integers.

use decilane_dtype::i256;
use decilane_lanes::internal::FractionKernel;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed};

use super::ratio::{Ratio, to_i256};
use super::{Ending, Kind, Operation, Tree};
use crate::rewrite::position_in;

/// Each step holds a block in memory. A longer formula goes row by row.
const MAX_STEPS: usize = 1024;

/// A product of more factors fits no lanes, unless they are 0 or 1.
const MAX_FACTORS: usize = 128;

/// A step, by its position.
pub(super) type Register = usize;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Input(usize),
    Unsigned(usize),
    Constant(i256),
    Add([Register; 2]),
    Subtract([Register; 2]),
    Multiply([Register; 2]),
    Abs(Register),
    /// The first where the input `guard` holds, and the second elsewhere.
    Select {
        guard: usize,
        branches: [Register; 2],
    },
}

/// A division, whose divisor may have become a factor of the numerator.
#[derive(Debug, PartialEq)]
pub(super) struct Division {
    /// None of these may be zero.
    pub(super) divisors: Vec<Register>,
    /// That holds in the rows in which all these are valid,
    pub(super) operands: Vec<Register>,
    /// and which this input chooses.
    pub(super) guard: Option<usize>,
}

#[derive(Debug)]
pub(super) struct Compiled {
    pub(super) steps: Vec<Step>,
    pub(super) divisions: Vec<Division>,
    /// For a sign, any number of factors. Otherwise `a`, `factor` and `divisor` of a fraction, whose
    /// value is the unscaled result.
    pub(super) results: Vec<Register>,
}

/// `constant * product(above) / product(below)`. It is null where any of its registers is.
#[derive(Clone)]
struct Factors {
    /// Never zero.
    constant: Ratio,
    above: Vec<Register>,
    below: Vec<Register>,
}

impl Factors {
    fn new(constant: Ratio, above: Vec<Register>, below: Vec<Register>) -> Option<Self> {
        let is_short = constant.bits() <= 4 * u64::from(FractionKernel::MAX_BITS)
            && above.len().max(below.len()) <= MAX_FACTORS;
        is_short.then(|| Self { constant: constant.reduced(), above, below })
    }

    fn registers(&self) -> impl Iterator<Item = Register> {
        self.above.iter().chain(&self.below).copied()
    }

    fn times(self, other: Self) -> Option<Self> {
        let constant = self.constant.times(&other.constant);
        Self::new(constant, [self.above, other.above].concat(), [self.below, other.below].concat())
    }

    fn inverse(self) -> Self {
        Self {
            constant: Ratio::scaled(1, 0).over(self.constant),
            above: self.below,
            below: self.above,
        }
    }

    fn negated(self) -> Self {
        Self { constant: self.constant.negated(), ..self }
    }
}

/// The greatest fraction of which two reduced ones are whole multiples, with the sign of the first,
/// and those multiples.
fn common_factor(a: &Ratio, b: &Ratio) -> (Ratio, [BigInt; 2]) {
    let numerator = a.numerator.gcd(&b.numerator) * a.numerator.signum();
    let denominator = a.denominator.lcm(&b.denominator);
    let multiples =
        [a, b].map(|own| &own.numerator / &numerator * (&denominator / &own.denominator));
    (Ratio { numerator, denominator, scale: 0 }, multiples)
}

/// What is left of `factors` once each of `others` has cancelled one.
fn without(factors: &[Register], others: &[Register]) -> Vec<Register> {
    let mut left = factors.to_vec();
    for other in others {
        if let Some(position) = left.iter().position(|factor| factor == other) {
            left.remove(position);
        }
    }
    left
}

/// Each method gives `None` for what the block kernels cannot take.
#[derive(Default)]
struct Compiler {
    steps: Vec<Step>,
    divisions: Vec<Division>,
}

impl Compiled {
    pub(super) fn of(tree: &Tree, ending: &Ending) -> Option<Self> {
        let mut compiler = Compiler::default();
        let value = compiler.factors(tree, None)?;
        let results = match ending {
            Ending::Round(target) => compiler.fraction(value, target.dtype.scale().into())?,
            Ending::Parts { scale, .. } => compiler.fraction(value, *scale)?,
            Ending::Float(..) => return None,
            Ending::Sign => {
                let sign = compiler.constant(&value.constant.numerator.signum())?;
                value.registers().chain([sign]).collect()
            }
        };
        Some(Self { steps: compiler.steps, divisions: compiler.divisions, results })
    }
}

impl Compiler {
    fn push(&mut self, step: Step) -> Option<Register> {
        Some(position_in(&mut self.steps, step)).filter(|&register| register < MAX_STEPS)
    }

    fn constant(&mut self, value: &BigInt) -> Option<Register> {
        self.push(Step::Constant(to_i256(value.magnitude(), value.is_negative())?))
    }

    fn product(&mut self, constant: &BigInt, factors: &[Register]) -> Option<Register> {
        let needs_constant = !constant.is_one() || factors.is_empty();
        let mut product = if needs_constant { Some(self.constant(constant)?) } else { None };
        for &factor in factors {
            product = Some(match product {
                Some(product) => self.push(Step::Multiply([factor, product]))?,
                None => factor,
            });
        }
        product
    }

    /// The kernels take a numerator of two factors, unless both it and the divisor vary.
    fn fraction(&mut self, value: Factors, scale: i32) -> Option<Vec<Register>> {
        let Factors { constant, above, below } = value;
        let Ratio { numerator, denominator, .. } = Ratio { scale: -scale, ..constant }.reduced();
        let (a, factor) = match &above[..] {
            [first, rest @ ..] if below.is_empty() => (*first, self.product(&numerator, rest)?),
            _ => (self.product(&BigInt::one(), &above)?, self.constant(&numerator)?),
        };
        Some(vec![a, factor, self.product(&denominator, &below)?])
    }

    /// `guard` is the input that chooses the rows in which the tree counts.
    fn factors(&mut self, tree: &Tree, guard: Option<usize>) -> Option<Factors> {
        let operation = match &tree.kind {
            Kind::Apply(operation) => *operation,
            Kind::Choice(guards) => return self.choice(guards, &tree.operands),
            leaf => return self.leaf(leaf),
        };
        let first = self.factors(&tree.operands[0], guard)?;
        match tree.operands.get(1) {
            None => self.on_one(operation, first),
            Some(exponent) if operation == Operation::Power => self.power(first, exponent, guard),
            Some(second) => {
                let second = self.factors(second, guard)?;
                self.on_two(operation, first, second, guard)
            }
        }
    }

    fn leaf(&mut self, kind: &Kind) -> Option<Factors> {
        let (step, scale) = match *kind {
            Kind::Input { position, scale } => (Step::Input(position), scale),
            Kind::Unsigned(position) => (Step::Unsigned(position), 0),
            Kind::Constant(ref ratio) if ratio.is_zero() => (Step::Constant(i256::ZERO), 0),
            Kind::Constant(ref ratio) => {
                return Factors::new(ratio.clone(), Vec::new(), Vec::new());
            }
            _ => return None,
        };
        Factors::new(Ratio::scaled(1, scale.into()), vec![self.push(step)?], Vec::new())
    }

    fn on_one(&mut self, operation: Operation, mut value: Factors) -> Option<Factors> {
        match operation {
            Operation::Negate => return Some(value.negated()),
            Operation::Abs => value.constant.numerator = value.constant.numerator.abs(),
            _ => return None,
        }
        for register in value.above.iter_mut().chain(&mut value.below) {
            *register = self.push(Step::Abs(*register))?;
        }
        Some(value)
    }

    fn on_two(
        &mut self,
        operation: Operation,
        a: Factors,
        b: Factors,
        guard: Option<usize>,
    ) -> Option<Factors> {
        match operation {
            Operation::Add => self.sum(a, b),
            Operation::Sub => self.sum(a, b.negated()),
            Operation::Mul => a.times(b),
            Operation::Remainder => None,
            _ => {
                self.note_division(&b, a.registers(), guard);
                a.times(b.inverse())
            }
        }
    }

    fn note_division(
        &mut self,
        divisor: &Factors,
        dividend: impl Iterator<Item = Register>,
        guard: Option<usize>,
    ) {
        let operands = divisor.registers().chain(dividend).collect();
        let division = Division { divisors: divisor.above.clone(), operands, guard };
        if !division.divisors.is_empty() {
            position_in(&mut self.divisions, division);
        }
    }

    fn sum(&mut self, a: Factors, b: Factors) -> Option<Factors> {
        let (constant, [a_times, b_times]) = common_factor(&a.constant, &b.constant);
        let (a_lacks, b_lacks) = (without(&b.below, &a.below), without(&a.below, &b.below));
        let terms = [
            self.product(&a_times, &[&a.above[..], &a_lacks].concat())?,
            self.product(&b_times.abs(), &[b.above, b_lacks].concat())?,
        ];
        let step = if b_times.is_negative() { Step::Subtract(terms) } else { Step::Add(terms) };
        Factors::new(constant, vec![self.push(step)?], [a.below, a_lacks].concat())
    }

    fn power(
        &mut self,
        mut base: Factors,
        exponent: &Tree,
        guard: Option<usize>,
    ) -> Option<Factors> {
        let Kind::Constant(exponent) = &exponent.kind else {
            return None;
        };
        let exponent = exponent.as_exponent().ok()?;
        if exponent < 0 {
            self.note_division(&base, std::iter::empty(), guard);
            base = base.inverse();
        }
        // With no factor left, nothing would say which rows are null.
        let count = exponent.unsigned_abs() as usize;
        if !(1..=MAX_FACTORS).contains(&count) {
            return None;
        }
        (1..count).try_fold(base.clone(), |power, _| power.times(base.clone()))
    }

    fn choice(&mut self, guards: &[usize], operands: &[Tree]) -> Option<Factors> {
        let mut branches = guards.iter().zip(operands).rev();
        let (&last_guard, last) = branches.next()?;
        let mut chosen = self.factors(last, Some(last_guard))?;
        for (&guard, operand) in branches {
            let branch = self.factors(operand, Some(guard))?;
            chosen = self.select(guard, branch, chosen)?;
        }
        Some(chosen)
    }

    fn select(&mut self, guard: usize, a: Factors, b: Factors) -> Option<Factors> {
        let (constant, [a_times, b_times]) = common_factor(&a.constant, &b.constant);
        let branches = [self.product(&a_times, &a.above)?, self.product(&b_times, &b.above)?];
        let above = vec![self.push(Step::Select { guard, branches })?];
        if a.below.is_empty() && b.below.is_empty() {
            return Factors::new(constant, above, Vec::new());
        }
        let one = BigInt::one();
        let branches = [self.product(&one, &a.below)?, self.product(&one, &b.below)?];
        Factors::new(constant, above, vec![self.push(Step::Select { guard, branches })?])
    }
}
