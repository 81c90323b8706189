//! The scalar functions that a lowered plan calls.
//!
//! The first argument of each is a text that says what to do, and the second a null of the result's
//! type. The operands follow.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use datafusion::arrow::array::{self as arrow, BinaryArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::prelude::Expr;
use decilane_array::{Array, ArrayRef, Batch, CastOptions, ConstantArray, Field, binary_numeric};
use decilane_dtype::{DType, Error, NumericOp, NumericOptions, Result, Rounding, bail, error};
use decilane_expr::{Plan, Query};
use num_bigint::{BigInt, Sign};

use crate::SqlOptions;
use crate::arrays::{export, import, import_scalar, storage_for, to_big};
use crate::errors::unplaced;
use crate::text::operand_names;
use crate::types::digits_of;

/// More formulas than the queries that run at one time will have.
const MAX_KEPT_PLANS: usize = 1024;

pub(super) static ANY_ARGUMENTS: LazyLock<Signature> =
    LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    /// An expression of `eval`.
    Formula,
    /// One operator, in a [`Manner`].
    Operator,
    /// A cast, in a [`Manner`].
    Cast,
    /// Bytes that sort as numbers do, given a scale that all of those have.
    Key,
}

/// The parts of a call.
pub(crate) struct KernelCall<'e> {
    pub(crate) kernel: Kernel,
    pub(crate) text: &'e str,
    pub(crate) data_type: DataType,
    pub(crate) operands: &'e [Expr],
}

impl Kernel {
    pub(super) const ALL: [Self; 4] = [Self::Formula, Self::Operator, Self::Cast, Self::Key];

    pub(super) fn function(self) -> Arc<ScalarUDF> {
        Arc::new(self.into())
    }

    pub(crate) fn call(
        self,
        text: &str,
        data_type: &DataType,
        operands: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        let args = [lit(text), typed_null(data_type)].into_iter().chain(operands).collect();
        Expr::ScalarFunction(ScalarFunction::new_udf(self.function(), args))
    }

    pub(crate) fn of(call: &ScalarFunction) -> Option<KernelCall<'_>> {
        let kernel = Self::ALL.into_iter().find(|kernel| kernel.name() == call.name())?;
        let [Expr::Literal(text, _), Expr::Literal(null, _), operands @ ..] = &call.args[..] else {
            return None;
        };
        Some(KernelCall {
            kernel,
            text: text.try_as_str()??,
            data_type: null.data_type(),
            operands,
        })
    }

    fn run(
        self,
        text: &str,
        to: &DataType,
        operands: Vec<ArrayRef>,
        len: usize,
    ) -> Result<arrow::ArrayRef> {
        match (self, &operands[..]) {
            (Self::Formula, _) => export(&evaluate(text, operands, len)?, to, CastOptions::new()),
            (Self::Operator, [left, right]) => {
                let (sign, manner) = text.split_once(' ').unwrap_or_default();
                let Some(op) = NumericOp::ALL.into_iter().find(|op| op.to_string() == sign) else {
                    bail!(InvalidArgument, "`{sign}` is no operator");
                };
                let options = manner.parse::<Manner>()?.numeric_options(to);
                export(&binary_numeric(left, right, op, options)?, to, CastOptions::new())
            }
            (Self::Cast, [value]) => export(value, to, text.parse::<Manner>()?.cast_options()),
            (Self::Key, [value]) => {
                let scale =
                    text.parse().map_err(|_| error!(InvalidArgument, "`{text}` is no scale"))?;
                keys(value, scale)
            }
            _ => bail!(InvalidArgument, "`{}` has too many operands, or too few", self.name()),
        }
    }
}

pub(super) fn typed_null(data_type: &DataType) -> Expr {
    lit(ScalarValue::try_new_null(data_type).unwrap_or(ScalarValue::Null))
}

/// That of the second argument.
pub(super) fn stated_type(arguments: &[DataType]) -> datafusion::error::Result<DataType> {
    match arguments {
        [_, stated, ..] => Ok(stated.clone()),
        _ => plan_err!("a function of Decilane's lacks its type"),
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        match self {
            Self::Formula => "decilane_formula",
            Self::Operator => "decilane_operator",
            Self::Cast => "decilane_cast",
            Self::Key => "decilane_key",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, arguments: &[DataType]) -> datafusion::error::Result<DataType> {
        stated_type(arguments)
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let [ColumnarValue::Scalar(ScalarValue::Utf8(Some(text))), _, values @ ..] = &call.args[..]
        else {
            return plan_err!("`{}` lacks its text", self.name());
        };
        let is_constant = values.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        // With no rows, a constant must not fail.
        let len = if is_constant { call.number_rows.min(1) } else { call.number_rows };
        let operands = values.iter().map(|value| match value {
            ColumnarValue::Array(array) => import(array),
            ColumnarValue::Scalar(value) => {
                Ok(ConstantArray::new(import_scalar(value)?, len).into_array())
            }
        });
        let result = operands.collect::<Result<_>>();
        let result = result.and_then(|operands| self.run(text, call.return_type(), operands, len));
        let result = result.map_err(unplaced)?;
        Ok(match is_constant && len == 1 {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }
}

/// Runs a formula, whose operands are in the order in which its text first names them.
pub(super) fn evaluate(text: &str, operands: Vec<ArrayRef>, len: usize) -> Result<ArrayRef> {
    #[derive(Clone)]
    struct Planned {
        input: decilane_array::Schema,
        plan: Plan,
    }
    #[derive(PartialEq, Eq, Hash)]
    struct Key {
        text: String,
        dtypes: Vec<DType>,
    }
    static KEPT: LazyLock<Mutex<HashMap<Key, Planned>>> = LazyLock::new(Mutex::default);

    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let dtypes = operands.iter().map(|operand| operand.dtype().clone()).collect();
    let key = Key { text: text.to_owned(), dtypes };
    let known = kept().get(&key).cloned();
    let Planned { input, plan } = match known {
        Some(planned) => planned,
        None => {
            let fields = operand_names(text).into_iter().zip(&key.dtypes);
            let input = fields.map(|(name, dtype)| Field::new(name, dtype.clone())).collect();
            let planned = Planned { plan: Query::parse([text])?.plan(&input)?, input };
            let mut kept = kept();
            if kept.len() == MAX_KEPT_PLANS {
                kept.clear();
            }
            kept.insert(key, planned.clone());
            planned
        }
    };
    Ok(plan.evaluate(&Batch::try_new(input, operands, len)?)?.columns()[0].clone())
}

/// Two's complement, after one byte that sorts by sign and length.
fn keys(numbers: &ArrayRef, scale: i8) -> Result<arrow::ArrayRef> {
    let own_scale = numbers.dtype().as_exact_number().map_or(0, |digits| digits.scale());
    let factor = BigInt::from(10).pow(scale.abs_diff(own_scale).into());
    let key = |number: BigInt| {
        let bytes = number.to_signed_bytes_be();
        // At most 280 digits take 117 bytes.
        let len = bytes.len() as u8;
        let head = if number.sign() == Sign::Minus { 127 - len } else { 128 + len };
        [&[head], &bytes[..]].concat()
    };
    let numbers = numbers.to_scalars()?;
    let keys = numbers.iter().map(|number| Some(key(to_big(number)? * &factor)));
    Ok(Arc::new(BinaryArray::from_iter(keys)))
}

/// How a result is rounded, and what becomes of one that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Manner {
    pub(crate) rounding: Rounding,
    pub(crate) nulls_failures: bool,
}

impl Manner {
    const OR_NULL: &str = " or null";

    /// That of an engine's operators and aggregates.
    pub(crate) fn of(options: SqlOptions) -> Self {
        Self { rounding: options.type_rules.rounding(), nulls_failures: options.nulls_failures }
    }

    pub(crate) fn with_operator(self, op: NumericOp) -> String {
        format!("{op} {self}")
    }

    pub(crate) fn cast_options(self) -> CastOptions {
        let options = CastOptions::new().rounding(self.rounding);
        if self.nulls_failures { options.null_on_failure() } else { options }
    }

    fn numeric_options(self, to: &DataType) -> NumericOptions {
        let options = NumericOptions::new().storage(storage_for(to));
        let options = match digits_of(to).filter(|_| to.is_decimal()) {
            Some(digits) => options.result_type(digits).rounding(self.rounding),
            None => options,
        };
        if self.nulls_failures { options.null_on_failure() } else { options }
    }
}

impl fmt::Display for Manner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.rounding, if self.nulls_failures { Self::OR_NULL } else { "" })
    }
}

impl FromStr for Manner {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mode = text.strip_suffix(Self::OR_NULL);
        Ok(Self { rounding: mode.unwrap_or(text).parse()?, nulls_failures: mode.is_some() })
    }
}
