//! DataFusion's own aggregates and windows, where they would cut a decimal off.

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits, lit};
use datafusion::prelude::Expr;
use decilane_array::CastOptions;
use decilane_dtype::error;

use super::casts::as_constant;
use super::{Lowering, exactly};
use crate::errors::external;
use crate::types::{dtype_of, is_wide};

impl Lowering<'_> {
    /// The operands of the call are lowered.
    pub(super) fn mend_stock_call(&self, call: &mut Expr) -> Result<()> {
        match call {
            Expr::AggregateFunction(call) => {
                self.mend_arguments(call.func.name(), &mut call.params.args)
            }
            Expr::WindowFunction(window) => {
                let WindowFunction { fun, params } = &mut **window;
                self.check_range(params)?;
                self.mend_arguments(fun.name(), &mut params.args)
            }
            _ => Ok(()),
        }
    }

    fn mend_arguments(&self, function: &str, args: &mut [Expr]) -> Result<()> {
        match (function, args) {
            // The default would be given the type of the value.
            ("lag" | "lead", [value, _, default]) => {
                [*value, *default] =
                    exactly(self.of_one_type(vec![value.clone(), default.clone()])?);
            }
            // It would drop the places that lie between two values.
            ("percentile_cont", [value, ..])
                if self.options.are_ours() && is_wide(&self.type_of(value)?) =>
            {
                *value = self.converted(value.clone(), &DataType::Float64)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// DataFusion rounds the offset of a range to the type of its key.
    fn check_range(&self, params: &WindowFunctionParams) -> Result<()> {
        let frame = &params.window_frame;
        let (WindowFrameUnits::Range, [key]) = (frame.units, &params.order_by[..]) else {
            return Ok(());
        };
        let data_type = self.type_of(&key.expr)?;
        for bound in [&frame.start_bound, &frame.end_bound] {
            if let WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) = bound
                && data_type.is_decimal()
                && !offset.is_null()
                && as_constant(&lit(offset.clone()), &data_type, CastOptions::new().exact())
                    .is_none()
            {
                let dtype = dtype_of(&data_type).map_err(external)?;
                return Err(external(error!(
                    InvalidType,
                    "the range {offset} does not fit {dtype}, the type of its key; cast the key to one that holds both"
                )));
            }
        }
        Ok(())
    }
}
