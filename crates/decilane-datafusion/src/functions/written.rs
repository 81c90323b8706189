//! Scalar functions as they are written, which the analyzer replaces: those that only `eval` has, and
//! the [steps](crate::planner) that state a type.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::functions::{core, datetime, math};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, binary_expr, cast, lit,
};
use datafusion::prelude::{Expr, SessionContext, ident};

use super::kernels::{ANY_ARGUMENTS, stated_type, typed_null};
use crate::SqlOptions;
use crate::lower::{Lowering, Totals};

const STEP: &str = "decilane_step";

const ONLY_OURS: [&str; 8] =
    ["round_to", "multiply", "divide", "sign", "signed", "year", "month", "day"];

const OPERATORS: [Operator; 17] = {
    use Operator::*;
    [
        Plus,
        Minus,
        Multiply,
        Divide,
        Modulo,
        Eq,
        NotEq,
        Lt,
        LtEq,
        Gt,
        GtEq,
        IsNotDistinctFrom,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        BitwiseShiftLeft,
        BitwiseShiftRight,
    ]
};

/// A function that both DataFusion and `eval` have.
fn stock(name: &str) -> Option<Arc<ScalarUDF>> {
    Some(match name {
        "abs" => math::abs(),
        "ceil" => math::ceil(),
        "floor" => math::floor(),
        "power" => math::power(),
        "round" => math::round(),
        "sqrt" => math::sqrt(),
        "trunc" => math::trunc(),
        "coalesce" => core::coalesce(),
        "greatest" => core::greatest(),
        "least" => core::least(),
        "nullif" => core::nullif(),
        "nvl" => core::nvl(),
        "date_trunc" => datetime::date_trunc(),
        _ => return None,
    })
}

pub(crate) fn is_only_ours(name: &str) -> bool {
    ONLY_OURS.contains(&name)
}

/// Whether our rules may give a function another type than DataFusion's.
pub(crate) fn is_ours(name: &str) -> bool {
    is_only_ours(name) || stock(name).is_some()
}

pub(super) fn functions(options: SqlOptions) -> impl Iterator<Item = Arc<ScalarUDF>> {
    ONLY_OURS.into_iter().chain([STEP]).map(move |name| Written { name, options }.function())
}

/// Wraps an operator, or a function that [is ours](is_ours).
pub(crate) fn step(options: SqlOptions, expr: Expr, data_type: &DataType) -> Expr {
    let (name, operands) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => (op.to_string(), vec![*left, *right]),
        Expr::ScalarFunction(call) => (call.name().to_owned(), call.args),
        _ => unreachable!("the planner sees nothing else"),
    };
    let args = [lit(name), typed_null(data_type)].into_iter().chain(operands).collect();
    Written { name: STEP, options }.function().call(args)
}

/// What a step wraps: its operator or the name of its function, and the operands.
pub(crate) fn step_of(call: &ScalarFunction) -> Option<(&str, &[Expr])> {
    parts_of(&call.args).filter(|_| call.name() == STEP)
}

fn parts_of(args: &[Expr]) -> Option<(&str, &[Expr])> {
    let [Expr::Literal(name, _), _, operands @ ..] = args else {
        return None;
    };
    Some((name.try_as_str()??, operands))
}

/// The expression that a step wraps, or else the call as it was.
pub(crate) fn into_written(mut call: ScalarFunction) -> std::result::Result<Expr, ScalarFunction> {
    match step_of(&call).and_then(|(name, operands)| Wrapped::of(name, operands.len())) {
        Some(wrapped) => Ok(wrapped.on(call.args.split_off(2))),
        None => Err(call),
    }
}

enum Wrapped {
    Operator(Operator),
    Function(Arc<ScalarUDF>),
}

impl Wrapped {
    fn of(name: &str, operand_count: usize) -> Option<Self> {
        if let Some(op) = OPERATORS.into_iter().find(|op| op.to_string() == name) {
            return (operand_count == 2).then_some(Self::Operator(op));
        }
        // The lowering knows a function by its name, and has options of its own.
        let ours = ONLY_OURS.into_iter().find(|&own| own == name);
        let ours = ours.map(|name| Written { name, options: SqlOptions::new() }.function());
        ours.or_else(|| stock(name)).map(Self::Function)
    }

    fn on(self, mut operands: Vec<Expr>) -> Expr {
        match self {
            Self::Operator(op) => binary_expr(operands.remove(0), op, operands.remove(0)),
            Self::Function(function) => {
                Expr::ScalarFunction(ScalarFunction::new_udf(function, operands))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Written {
    name: &'static str,
    options: SqlOptions,
}

/// A call whose arguments are constants, or columns of their own.
struct Alone {
    call: Expr,
    schema: DFSchema,
}

impl Written {
    fn function(self) -> Arc<ScalarUDF> {
        Arc::new(self.into())
    }

    fn alone(self, fields: &[FieldRef], constants: &[Option<&ScalarValue>]) -> Result<Alone> {
        let (mut args, mut columns) = (Vec::new(), Vec::new());
        for (field, constant) in fields.iter().zip(constants) {
            args.push(constant.cloned().map(lit).unwrap_or_else(|| {
                // A message names the column, so it keeps its name where it can.
                let is_taken = columns.iter().any(|other: &Field| other.name() == field.name());
                let name = if is_taken { format!("#{}", args.len()) } else { field.name().clone() };
                columns.push(field.as_ref().clone().with_name(&name).with_nullable(true));
                ident(name)
            }));
        }
        let schema = DFSchema::try_from(Schema::new(columns))?;
        Ok(Alone { call: self.function().call(args), schema })
    }
}

impl ScalarUDFImpl for Written {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        if let Some((name, operands)) = parts_of(args).filter(|_| self.name == STEP)
            && let Some(wrapped) = Wrapped::of(name, operands.len())
        {
            return Ok(wrapped.on(operands.to_vec()).schema_name().to_string());
        }
        let names = Vec::from_iter(args.iter().map(|arg| arg.schema_name().to_string()));
        Ok(format!("{}({})", self.name, names.join(",")))
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of `{}` depends on its constants", self.name)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let data_type = if self.name == STEP {
            stated_type(&Vec::from_iter(
                args.arg_fields.iter().map(|field| field.data_type().clone()),
            ))?
        } else {
            let Alone { call, schema } = self.alone(args.arg_fields, args.scalar_arguments)?;
            Lowering::new(self.options, &schema, &mut Totals::default()).planned_type(call)?
        };
        Ok(Field::new(self.name, data_type, true).into())
    }

    /// It runs only where no analyzer does, as in the arguments of `execute`.
    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        static PLAIN: LazyLock<SessionContext> = LazyLock::new(SessionContext::new);
        let (mut constants, mut columns) = (Vec::new(), Vec::new());
        for value in &args.args {
            constants.push(match value {
                ColumnarValue::Scalar(constant) => Some(constant),
                ColumnarValue::Array(column) => {
                    columns.push(column.clone());
                    None
                }
            });
        }
        let Alone { call, schema } = self.alone(&args.arg_fields, &constants)?;
        let call = cast(call, args.return_type().clone());
        let lowered = Lowering::new(self.options, &schema, &mut Totals::default()).lower(call)?;
        let rows = RecordBatchOptions::new().with_row_count(Some(args.number_rows));
        let batch = RecordBatch::try_new_with_options(schema.inner().clone(), columns, &rows)?;
        PLAIN.create_physical_expr(lowered, &schema)?.evaluate(&batch)
    }
}
