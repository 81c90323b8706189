//! Aggregates, and the sums and means that are part of a formula.

use decilane_array::Aggregate;
use decilane_dtype::{DType, Result, Scalar, error};

use super::terms::{Open, Shape, Term};
use super::typing::Typing;
use super::{Binder, BoundAggregate, Guard, Scope, decimal};
use crate::ast::Expr;
use crate::exact::{
    EXTRA_PLACES, Ending, Kind, Operation, PART_DIGITS, Total, Tree, part_count, part_type,
};
use crate::place::Place;
use crate::program::{NodeId, Op};
use crate::rewrite::position_in;
use crate::sum_parts::SumParts;

/// The most digits that a row of a sum has before its point, and is needed to after it. That is
/// enough for a product of two decimals.
const MAX_ROW_DIGITS: i32 = 152;

/// The aggregates from which a sum is put together.
struct Measured {
    total: Tree,
    /// A node of the rows, which is null where the term is.
    counted: NodeId,
}

/// A `sum` or an `avg` whose rows are cut into parts.
#[derive(Debug)]
pub(crate) struct CutSum {
    pub(crate) place: Place,
    pub(crate) parts: SumParts,
}

impl<'a> Binder<'a> {
    /// Does some work in the binder of the rows, with the guard of those that pass the filter.
    fn on_rows<T>(
        &mut self,
        aggregate: Aggregate,
        work: impl FnOnce(&mut Binder<'a>, Guard) -> Result<T>,
    ) -> Result<T> {
        let Scope::Totals { rows, filter, .. } = &mut self.scope else {
            return Err(error!(
                InvalidArgument,
                "`{aggregate}` cannot stand inside a filter or another aggregate"
            ));
        };
        rows.column = self.column.clone();
        rows.formula = self.formula.clone();
        rows.at(&self.place, |rows| work(rows, *filter))
    }

    pub(super) fn aggregate(&mut self, aggregate: Aggregate, operand: &Expr) -> Result<Term> {
        let term = self.on_rows(aggregate, |rows, filter| rows.term(operand, filter))?;
        if let (Aggregate::Sum, Term::Unsigned(input)) = (aggregate, &term) {
            return self.measure(aggregate, *input).map(Term::Node);
        } else if matches!(aggregate, Aggregate::Sum | Aggregate::Avg) {
            let typing = self.on_rows(aggregate, |rows, _| rows.typing(&term))?;
            return match aggregate {
                Aggregate::Sum => self.open(Shape::Sum(term), Vec::new(), typing.sum(), None),
                _ => self.open(Shape::Mean(term), Vec::new(), typing.mean(), None),
            };
        }
        let input = self.on_rows(aggregate, |rows, filter| match aggregate {
            Aggregate::Count => rows.with_same_nulls(&term, filter),
            _ => rows.close(&term),
        })?;
        self.measure(aggregate, input).map(Term::Node)
    }

    /// The aggregate of a node of the rows.
    fn measure(&mut self, aggregate: Aggregate, input: NodeId) -> Result<NodeId> {
        let column = self.column.clone().unwrap_or_default();
        let Scope::Totals { rows, keys, aggregates, .. } = &mut self.scope else {
            unreachable!("only totals have rows");
        };
        let dtype = aggregate.result_type(rows.dtype(input))?;
        let known = aggregates
            .iter()
            .position(|known| (known.aggregate, known.input) == (aggregate, input));
        let index = keys.len()
            + known.unwrap_or_else(|| {
                aggregates.push(BoundAggregate { aggregate, input, column });
                aggregates.len() - 1
            });
        Ok(if dtype == DType::Null {
            self.literal(Scalar::null(&dtype))
        } else {
            self.push(Op::Column(index), [], None, dtype)
        })
    }

    fn stepwise_rows(&mut self, term: &Term) -> Result<NodeId> {
        if let Term::Unsigned(id) = term {
            return Ok(*id);
        }
        self.on_rows(Aggregate::Sum, |rows, _| {
            let id = rows.stepwise(term)?;
            rows.adapt(id, &decimal(rows.exact_type(id)?))
        })
    }

    /// The sum or the mean of a term of the rows, in the type of that aggregate.
    pub(super) fn stepwise_total(&mut self, aggregate: Aggregate, term: &Term) -> Result<NodeId> {
        let input = self.stepwise_rows(term)?;
        self.measure(aggregate, input)
    }

    pub(super) fn sum_tree(
        &mut self,
        term: &Term,
        places: i32,
        inputs: &mut Vec<NodeId>,
    ) -> Result<Tree> {
        Ok(self.measure_sum(term, places, inputs)?.total)
    }

    /// With no rows the sum is null, so the count is never a zero divisor.
    pub(super) fn mean_tree(
        &mut self,
        term: &Term,
        places: i32,
        inputs: &mut Vec<NodeId>,
    ) -> Result<Tree> {
        let Measured { total, counted } = self.measure_sum(term, places, inputs)?;
        let count = Term::Node(self.measure(Aggregate::Count, counted)?);
        let operands = vec![total, self.leaf(&count, inputs)?];
        Ok(Tree { kind: Kind::Apply(Operation::Div), operands, place: self.place.clone() })
    }

    /// A sum that cannot overflow.
    fn measure_sum(
        &mut self,
        term: &Term,
        places: i32,
        inputs: &mut Vec<NodeId>,
    ) -> Result<Measured> {
        let size = self.on_rows(Aggregate::Sum, |rows, _| rows.typing(term))?.size;
        if term.is_stepwise() && size.upper + size.scale <= PART_DIGITS.into() {
            let counted = self.stepwise_rows(term)?;
            let sum = Term::Node(self.measure(Aggregate::Sum, counted)?);
            return Ok(Measured { total: self.leaf(&sum, inputs)?, counted });
        }

        let is_exact = size.is_exact_at(MAX_ROW_DIGITS + EXTRA_PLACES);
        let scale =
            if is_exact { size.scale } else { places.clamp(0, MAX_ROW_DIGITS) + EXTRA_PLACES };
        let count = part_count(size.upper.min(MAX_ROW_DIGITS) + scale);
        let parts = SumParts { scale, count, is_rounded: !is_exact };
        self.cut_sums.push(CutSum { place: self.place.clone(), parts });
        let of_rows =
            self.on_rows(Aggregate::Sum, |rows, filter| rows.parts_of(term, parts, filter))?;
        let mut input = |aggregate, id| Ok(position_in(inputs, self.measure(aggregate, id)?));
        let parts =
            of_rows.iter().map(|&part| input(Aggregate::Sum, part)).collect::<Result<_>>()?;
        let rounded_rows = (!is_exact).then(|| input(Aggregate::Count, of_rows[0])).transpose()?;
        let kind = Kind::Total(Total { parts, scale, rounded_rows });
        let total = Tree { kind, operands: Vec::new(), place: self.place.clone() };
        Ok(Measured { total, counted: of_rows[0] })
    }

    pub(super) fn parts_of(
        &mut self,
        term: &Term,
        SumParts { scale, count, .. }: SumParts,
        guard: Guard,
    ) -> Result<Vec<NodeId>> {
        let all = self.end(term, Ending::Parts { scale, count }, guard)?;
        let part = |index| self.push(Op::Part(index), [all], None, decimal(part_type()));
        Ok(Vec::from_iter((0..count).map(part)))
    }

    pub(super) fn sum_of_parts(
        &mut self,
        parts: SumParts,
        operands: &[Term],
        guard: Guard,
    ) -> Result<Term> {
        let mut nodes = Vec::new();
        for operand in operands {
            let id = self.close(operand)?;
            nodes.push(Term::Node(self.adapt(id, &decimal(self.exact_type(id)?))?));
        }
        let upper = (parts.count as i32 + 1) * i32::from(PART_DIGITS) - parts.scale;
        self.open(Shape::SumOfParts(parts), nodes, Typing::untyped(upper), guard)
    }

    pub(super) fn tree_of_parts(
        &mut self,
        SumParts { scale, is_rounded, .. }: SumParts,
        open: &Open,
        inputs: &mut Vec<NodeId>,
    ) -> Result<Tree> {
        let mut parts = Vec::new();
        for operand in &open.operands {
            parts.push(position_in(inputs, self.close(operand)?));
        }
        let rounded_rows = parts.pop_if(|_| is_rounded);
        let kind = Kind::Total(Total { parts, scale, rounded_rows });
        Ok(Tree { kind, operands: Vec::new(), place: open.place.clone() })
    }

    /// The places to which an operand is needed for `open` to be right to so many, whatever the other
    /// operand's value.
    pub(super) fn places_of_operand(&self, open: &Open, index: usize, places: i32) -> Result<i32> {
        let size = |index: usize| self.typing(&open.operands[index]).map(|typing| typing.size);
        let more = match (&open.shape, index) {
            (Shape::Apply(Operation::Mul), _) => size(1 - index)?.upper,
            (Shape::Apply(Operation::Div), 0) => size(1)?.finest(),
            (Shape::Apply(Operation::Div), _) => size(0)?.upper + 2 * size(1)?.finest(),
            (Shape::Apply(Operation::Power), _) => open.typing.size.upper + size(index)?.finest(),
            (Shape::Apply(Operation::Sqrt), _) => places + EXTRA_PLACES,
            _ => 0,
        };
        Ok((places + more.max(0)).min(MAX_ROW_DIGITS))
    }
}
