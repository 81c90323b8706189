//! Casts from and to exact numbers.

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, TryCast};
use datafusion::prelude::Expr;
use decilane_array::CastOptions;
use decilane_dtype::Rounding;
use decilane_dtype::internal::OnFailure;
use decilane_expr::internal::Use;

use super::{Lowering, Term};
use crate::arrays::{export_scalar, import_scalar};
use crate::errors::unplaced;
use crate::functions::{Kernel, Manner};
use crate::types::{
    dtype_of, holds, is_exact, is_float, is_text, is_uint256, is_wide, is_wide_and_whole, plain,
    scale_of,
};

impl Lowering<'_> {
    /// A cast that the user wrote.
    pub(super) fn cast(
        &mut self,
        operand: Expr,
        to: FieldRef,
        on_failure: OnFailure,
    ) -> Result<Term> {
        let data_type = to.data_type();
        let is_to_number = is_exact(data_type) || is_wide_float(data_type);
        let operand = match self.term(operand)? {
            Term::Open(formula) if is_to_number && plain(data_type) == data_type => {
                let function = if on_failure == OnFailure::Null { "try_cast(" } else { "cast(" };
                let dtype = dtype_of(data_type).map_err(unplaced)?;
                let mut formula = formula.between(function, &format!(" as {dtype})")).ended();
                formula.bare_type = Some(data_type.clone());
                return Ok(Term::Closed(self.end(formula)?.expr));
            }
            other => self.close(other)?,
        };
        let used = match on_failure {
            _ if data_type.is_temporal() => Some(Use::CastToDate),
            OnFailure::Error => is_to_number.then_some(Use::CastToNumber),
            OnFailure::Null => is_to_number.then_some(Use::TriedAsNumber),
        };
        used.into_iter().try_for_each(|used| self.check_use(&operand, Some(used)))?;

        let is_count = data_type.is_temporal() && is_wide_and_whole(&self.type_of(&operand)?);
        let operand = if is_count { self.as_integer(operand)? } else { operand };
        self.cast_value(operand, to, on_failure).map(Term::Closed)
    }

    /// A cast that brings operands to one type.
    pub(super) fn converted(&self, expr: Expr, to: &DataType) -> Result<Expr> {
        match self.type_of(&expr)? == *to {
            true => Ok(expr),
            false => {
                self.cast_value(expr, Field::new("", to.clone(), true).into(), OnFailure::Error)
            }
        }
    }

    pub(super) fn all_converted(&self, exprs: Vec<Expr>, to: &DataType) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.converted(expr, to)).collect()
    }

    pub(super) fn is_through_hex(&self, from: &DataType, to: &DataType) -> bool {
        let is_bytes = |each: &DataType| plain(each).is_binary() && !is_uint256(each);
        self.options.follows_eval
            && ((is_text(from) && is_bytes(to)) || (is_bytes(from) && is_text(to)))
    }

    fn cast_value(&self, expr: Expr, to: FieldRef, on_failure: OnFailure) -> Result<Expr> {
        let (from, data_type) = (self.type_of(&expr)?, to.data_type());
        if needs_our_kernel(&from, data_type) || self.is_through_hex(&from, data_type) {
            // The other engines cut a number off where it becomes an integer.
            let is_cut = data_type.is_integer() && !self.options.are_ours();
            let manner = Manner {
                rounding: if is_cut { Rounding::Down } else { Rounding::HalfUp },
                nulls_failures: on_failure == OnFailure::Null || self.options.nulls_failures,
            };
            // A constant that fails is left to fail in the first row that needs it.
            if let Some(constant) = as_constant(&expr, data_type, manner.cast_options()) {
                return Ok(Expr::Literal(constant, None));
            }
            if !is_widening(&from, data_type) {
                return Ok(Kernel::Cast.call(&manner.to_string(), data_type, [expr]));
            }
        }
        Ok(match on_failure {
            OnFailure::Error => Expr::Cast(Cast::new_from_field(expr.into(), to)),
            OnFailure::Null => Expr::TryCast(TryCast::new_from_field(expr.into(), to)),
        })
    }
}

/// The value of a literal in another type.
pub(super) fn as_constant(expr: &Expr, to: &DataType, options: CastOptions) -> Option<ScalarValue> {
    let Expr::Literal(value, _) = expr else {
        return None;
    };
    export_scalar(import_scalar(value).ok()?, to, options).ok()
}

fn is_wide_float(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Float32 | DataType::Float64)
}

fn needs_our_kernel(from: &DataType, to: &DataType) -> bool {
    let is_bytes = plain(from).is_binary();
    let spells_number = is_exact(from) || is_float(from) || is_text(from) || is_bytes;
    if plain(to) != to {
        return false;
    }
    (is_wide(to) && spells_number)
        || (is_wide(from) && (to.is_integer() || is_wide_float(to)))
        || (is_uint256(from) && is_text(to))
}

/// Arrow's own cast is right then, and DataFusion can move it to the other side of a comparison.
fn is_widening(from: &DataType, to: &DataType) -> bool {
    matches!(to, DataType::Decimal128(..) | DataType::Decimal256(..))
        && is_exact(from)
        && holds(to, from)
        && scale_of(from) >= 0
}
