//! Operators on numbers.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{Operator, binary_expr, lit};
use datafusion::prelude::Expr;
use decilane_arrow::internal::storage_of;
use decilane_dtype::{DecimalDType, DecimalScalar, DecimalType, NumericOp, TypeRules};

use super::{Lowering, Term, exactly};
use crate::errors::unplaced;
use crate::formula::Formula;
use crate::functions::{Kernel, Manner};
use crate::options::Engine;
use crate::types::{
    are_exact, arrow_decimal, digits_of, is_exact, is_integer, is_text, is_uint256,
    is_wide_and_whole, plain,
};

impl Lowering<'_> {
    pub(super) fn binary(&mut self, left: Expr, op: Operator, right: Expr) -> Result<Term> {
        let numeric = match op {
            Operator::And | Operator::Or => {
                return self.connective(left, op, right).map(Term::Closed);
            }
            Operator::Plus => Some(NumericOp::Add),
            Operator::Minus => Some(NumericOp::Sub),
            Operator::Multiply => Some(NumericOp::Mul),
            Operator::Divide => Some(NumericOp::Div),
            Operator::Modulo => Some(NumericOp::Rem),
            _ => None,
        };
        let terms = self.terms([left, right])?;
        match numeric {
            Some(numeric) => self.arithmetic(op, numeric, terms),
            None => self.comparison_or_other(op, terms).map(Term::Closed),
        }
    }

    fn arithmetic(&mut self, op: Operator, numeric: NumericOp, terms: Vec<Term>) -> Result<Term> {
        let kinds = self.kinds_of(&terms)?;
        if self.options.are_ours() && kinds.iter().all(|kind| is_text(kind) || is_exact(kind)) {
            self.refuse_text(&terms)?;
        }
        if !are_exact(&kinds) {
            let [left, right] = exactly(self.beside_no_exact_number(terms, &kinds)?);
            return Ok(Term::Closed(binary_expr(left, op, right)));
        }
        if let Some(constant) = whole_constant(numeric, &terms) {
            return Ok(Term::Closed(lit(constant)));
        }
        if !self.options.are_ours() && !kinds.iter().any(is_uint256) {
            let operands = self.close_all(terms)?;
            return self.typed_by_engine(op, numeric, operands).map(Term::Closed);
        }

        let is_integral = |(term, kind): (&Term, &DataType)| match term {
            Term::Closed(_) => is_integer(kind),
            Term::Open(formula) => formula.bare_type.as_ref().is_some_and(is_integer),
        };
        let stays_integer = self.options.keeps_integers
            && numeric != NumericOp::Div
            && terms.iter().zip(&kinds).all(is_integral);
        // A remainder needs the values of its operands, so it ends them.
        let terms = match numeric {
            NumericOp::Rem => self.close_all(terms)?.into_iter().map(Term::Closed).collect(),
            _ => terms,
        };
        let [left, right] = exactly(self.open_all(terms)?);
        let mut formula = Formula::infix(left, numeric, right);
        formula.bare_type = stays_integer.then_some(DataType::Int64);
        self.open_if_ours(formula)
    }

    /// Under another engine's rules, every step has a type of its own.
    pub(super) fn open_if_ours(&mut self, formula: Formula) -> Result<Term> {
        match self.options.are_ours() {
            true => Ok(Term::Open(formula)),
            false => Ok(Term::Closed(self.end(formula)?.expr)),
        }
    }

    /// Beside a float, a number is a float. Beside a date, a whole number counts days.
    fn beside_no_exact_number(
        &mut self,
        terms: Vec<Term>,
        kinds: &[DataType],
    ) -> Result<Vec<Expr>> {
        let operands = self.close_all(terms)?;
        if !kinds.iter().any(DataType::is_temporal) {
            return self.with_floats(operands);
        }
        operands.iter().try_for_each(|operand| self.check_use(operand, None))?;
        operands.into_iter().map(|operand| self.as_integer(operand)).collect()
    }

    /// Arithmetic makes whole numbers decimals, which DataFusion takes for no count.
    pub(super) fn as_integer(&self, expr: Expr) -> Result<Expr> {
        match is_wide_and_whole(&self.type_of(&expr)?) {
            true => self.converted(expr, &DataType::Int64),
            false => Ok(expr),
        }
    }

    pub(super) fn negative(&mut self, operand: Expr) -> Result<Term> {
        let expr = match self.term(operand)? {
            Term::Open(formula) => {
                let bare_type = formula.bare_type.clone();
                let mut negated = formula.negated();
                negated.bare_type = bare_type;
                return Ok(Term::Open(negated));
            }
            Term::Closed(expr) => expr,
        };
        let data_type = self.type_of(&expr)?;
        if !data_type.is_signed_integer() {
            return Ok(Term::Closed(Expr::Negative(expr.into())));
        }
        // DataFusion's own wraps the least integer.
        let zero = lit(ScalarValue::new_zero(&data_type)?);
        let difference = vec![Term::Closed(zero), Term::Closed(expr)];
        let mut term = self.arithmetic(Operator::Minus, NumericOp::Sub, difference)?;
        if let Term::Open(formula) = &mut term {
            formula.bare_type = Some(data_type);
        }
        Ok(term)
    }

    /// One operator, with the type and the rounding of DataFusion or Spark.
    fn typed_by_engine(
        &self,
        op: Operator,
        numeric: NumericOp,
        operands: Vec<Expr>,
    ) -> Result<Expr> {
        let is_spark = self.options.engine() == Engine::Spark;
        let types = self.types_of(&operands)?;
        let stock = BinaryTypeCoercer::new(&types[0], &op, &types[1]).get_result_type().ok();
        let manner = Manner::of(self.options);
        if types.iter().any(DataType::is_null) {
            let [left, right] = exactly(operands);
            return Ok(binary_expr(left, op, right));
        }
        if types.iter().all(is_integer) {
            if is_spark && numeric == NumericOp::Div {
                let [left, right] = exactly(self.all_converted(operands, &DataType::Float64)?);
                return Ok(binary_expr(left, op, right));
            }
            if let Some(integer) = stock.as_ref().filter(|stock| stock.is_integer()) {
                let operands = self.all_converted(operands, integer)?;
                return Ok(Kernel::Operator.call(
                    &manner.with_operator(numeric),
                    integer,
                    operands,
                ));
            }
        }
        let data_type = match stock.filter(|stock| stock.is_decimal() && !is_spark) {
            Some(stock) => stock,
            None => self.type_by_rules(numeric, &operands, &types).map_err(unplaced)?,
        };
        Ok(Kernel::Operator.call(&manner.with_operator(numeric), &data_type, operands))
    }

    /// Where DataFusion has no decimal type for a result, it gets that of the first width that has.
    fn type_by_rules(
        &self,
        op: NumericOp,
        operands: &[Expr],
        types: &[DataType],
    ) -> decilane_dtype::Result<DataType> {
        let is_spark = self.options.engine() == Engine::Spark;
        let digits = |(operand, data_type): (&Expr, &DataType)| match (operand, plain(data_type)) {
            (Expr::Literal(ScalarValue::Int64(Some(whole)), _), _) if is_spark => {
                Ok(whole.to_string().parse::<DecimalScalar>()?.dtype())
            }
            // Both engines give it one more than it has.
            (_, DataType::Int64) => DecimalDType::try_new(20, 0),
            _ => Ok(digits_of(data_type).expect("it is a decimal or an integer")),
        };
        let [left, right] =
            [digits((&operands[0], &types[0]))?, digits((&operands[1], &types[1]))?];
        let by_rules = |rules: TypeRules| rules.operator_type(op, left, right);
        let is_widest =
            |each: &DataType| each.is_decimal() && storage_of(each) == DecimalType::I256;
        let result = match is_spark {
            true => by_rules(self.options.type_rules),
            false if types.iter().any(is_widest) => by_rules(TypeRules::arrow(DecimalType::I256)),
            false => by_rules(TypeRules::arrow(DecimalType::I128))
                .or_else(|_| by_rules(TypeRules::arrow(DecimalType::I256))),
        };
        result.map(arrow_decimal)
    }
}

/// The value of an operator on two integers that are written out, if that is a 64-bit integer too.
/// It stays one, since `limit` and many functions take nothing else.
fn whole_constant(op: NumericOp, terms: &[Term]) -> Option<i64> {
    let whole = |term: &Term| match term {
        Term::Closed(Expr::Literal(ScalarValue::Int64(value), _)) => *value,
        _ => None,
    };
    let (left, right) = (whole(&terms[0])?, whole(&terms[1])?);
    match op {
        NumericOp::Add => left.checked_add(right),
        NumericOp::Sub => left.checked_sub(right),
        NumericOp::Mul => left.checked_mul(right),
        NumericOp::Rem => left.checked_rem(right),
        NumericOp::Div => None,
    }
}
