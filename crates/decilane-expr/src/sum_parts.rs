//! Sums of formulas whose rows another engine adds up.
//!
//! Such an engine evaluates each part of a row as a formula of its own, sums those by
//! its own groups, and puts the sums into the formula that the aggregate stood in. Both formulas are
//! text, so that they can be sent to its workers. They use two functions that are otherwise unknown.

use decilane_dtype::{DecimalDType, Result, bail};

use crate::ast::{Expr, Form};
use crate::exact::{PART_DIGITS, part_type};
use crate::functions::whole_number;

const PART: &str = "\"sum part\"";
const TOTAL: &str = "\"sum of parts\"";

/// No row needs more of either.
const MAX_PARTS: i128 = 8;
const MAX_SCALE: i128 = 200;

/// How the rows of one sum are cut up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SumParts {
    pub(crate) scale: i32,
    /// How many parts a row has.
    pub count: usize,
    /// Whether a row may have digits beyond its last part.
    pub is_rounded: bool,
}

impl SumParts {
    /// The most digits that a row has if it is summed whole.
    pub const DIGITS: u8 = PART_DIGITS;

    /// That of each part.
    pub fn part_type() -> DecimalDType {
        part_type()
    }

    /// What stands before and after the formula of the rows, to give one of its parts.
    pub fn around_row(self, index: usize) -> [String; 2] {
        [format!("{PART}("), format!(", {index}, {}, {})", self.scale, self.count)]
    }

    /// What stands before and after a list of the parts' sums, to give the total. If the rows are
    /// rounded, the list ends in their count.
    pub fn around_sums(self) -> [String; 2] {
        [format!("{TOTAL}("), format!(", {}, {})", self.scale, self.count)]
    }
}

pub(crate) fn is_function(name: &str) -> bool {
    name == PART || name == TOTAL
}

pub(crate) fn resolve(name: &str, mut operands: Vec<Expr>) -> Result<Expr> {
    let mut last = || operands.pop().as_ref().and_then(whole_number);
    let (count, scale) = (last(), last());
    let index = if name == PART { last() } else { None };
    let (Some(count @ 1..=MAX_PARTS), Some(scale)) = (count, scale) else {
        bail!(InvalidArgument, "{name} lacks its scale or its count");
    };
    let is_rounded = operands.len() > count as usize;
    let parts = SumParts { scale: scale as i32, count: count as usize, is_rounded };
    let form = match index {
        _ if scale.abs() > MAX_SCALE => None,
        Some(index) if (0..count).contains(&index) && operands.len() == 1 => {
            Some(Form::SumPart(parts, index as usize))
        }
        None if name == TOTAL && operands.len() == parts.count + usize::from(is_rounded) => {
            Some(Form::SumOfParts(parts))
        }
        _ => None,
    };
    match form {
        Some(form) => Ok(Expr::new(form, operands)),
        None => bail!(InvalidArgument, "the arguments of {name} do not go together"),
    }
}
