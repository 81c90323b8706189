//! Running a [`Program`] on one block.

use std::ops::Range;

use decilane_array::internal::{compared_as, with_top_bit};
use decilane_array::{
    Array, ArrayRef, Bitmap, BitmapBuilder, Blocks, CastOptions, ChunkedArray, ConstantArray,
    PrimitiveArray, Validity, binary_numeric, cast, compare,
};
use decilane_dtype::internal::{DTypeInternals, OnFailure, ScalarInternals};
use decilane_dtype::{
    CompareOp, DType, ErrorKind, MAX_PRECISION, NumericOptions, Result, ResultStorage, Scalar,
};
use decilane_lanes::internal::{
    CompareKernel, FormulaKernel, Interval, LiveRows, RescaleKernel, SignKernel, select,
};
use decilane_lanes::{Block, LaneVec, RowMask, block_ranges};

use crate::calendar::days_between;
use crate::collect::Collector;
use crate::distinct::{Role, assign_roles};
use crate::exact::{Ending, ExactKernel, Inputs};
use crate::functions::suggest_scale;
use crate::lookup::LookupKernel;
use crate::program::{Node, NodeId, Op, Stage, Test};
use crate::value::{Data, Space, Value, keep};

/// What a node keeps from block to block.
enum Kernel<'a> {
    None,
    Unused,
    Known(Bitmap, Validity),
    Integers(Blocks<'a>, Validity),
    Other(&'a ArrayRef),
    Decimal(Box<FormulaKernel<'a>>),
    Exact(Box<ExactKernel<'a>>),
    Within(Interval, [LaneVec; 2]),
    Lookup(LookupKernel<'a>),
    Rescale(Box<RescaleKernel>),
    Sign(SignKernel),
    Compare(Box<CompareKernel>),
    /// For `<` and its kin on two `uint256`.
    OrderUnsigned(Box<CompareKernel>, [LaneVec; 2]),
    Select([LaneVec; 2]),
}

/// A program with its scratch space, reading some columns.
pub(crate) struct Machine<'a> {
    program: &'a [Node],
    filter: Option<NodeId>,
    states: Vec<(Kernel<'a>, Space)>,
}

impl<'a> Machine<'a> {
    pub(crate) fn try_new(stage: &'a Stage, columns: &'a [ArrayRef]) -> Result<Self> {
        Self::for_nodes(stage, stage.nodes(), columns)
    }

    /// Computes only the stage's filter and some of its nodes.
    pub(crate) fn for_nodes(
        stage: &'a Stage,
        nodes: impl Iterator<Item = NodeId>,
        columns: &'a [ArrayRef],
    ) -> Result<Self> {
        let roots = Vec::from_iter(nodes.chain(stage.filter));
        let roles = assign_roles(stage, &roots, columns);
        Self::with_roles(&stage.program, roles, stage.filter, columns)
    }

    /// Whether a node has its values in each block.
    pub(crate) fn computes(&self, id: NodeId) -> bool {
        !matches!(self.states[id].0, Kernel::Unused)
    }

    fn with_roles(
        program: &'a [Node],
        roles: impl IntoIterator<Item = Role>,
        filter: Option<NodeId>,
        columns: &'a [ArrayRef],
    ) -> Result<Self> {
        let kernel = |node: &'a Node| -> Result<Kernel<'a>> {
            let input = |index: usize| &program[node.inputs[index]].dtype;
            Ok(match &node.op {
                Op::Column(index) if node.dtype.is_integer_backed() => {
                    Kernel::Integers(columns[*index].blocks()?, columns[*index].validity()?)
                }
                Op::Column(index) => Kernel::Other(&columns[*index]),
                Op::Decimal(formula) => Kernel::Decimal(Box::new(FormulaKernel::new(formula))),
                Op::Exact(exact) => Kernel::Exact(Box::new(ExactKernel::new(exact))),
                Op::Within(interval) => Kernel::Within(*interval, Default::default()),
                Op::Lookup(lookup) => Kernel::Lookup(LookupKernel::new(
                    lookup,
                    columns.first().map_or(0, ArrayRef::len),
                )),
                Op::Rescale(plan) => Kernel::Rescale(Box::new(RescaleKernel::new(*plan))),
                Op::Negate if !node.dtype.is_float() => Kernel::Sign(SignKernel::negate()),
                Op::Abs if !node.dtype.is_float() => Kernel::Sign(SignKernel::abs()),
                Op::Compare(op)
                    if input(0).is_uint256() && !matches!(op, CompareOp::Eq | CompareOp::NotEq) =>
                {
                    Kernel::OrderUnsigned(Box::new(CompareKernel::new(*op)), Default::default())
                }
                Op::Compare(op) if input(0).is_integer_backed() => Kernel::Compare(Box::new(
                    match compared_as(input(0)).zip(compared_as(input(1))) {
                        Some((lhs, rhs)) => CompareKernel::for_types(*op, lhs, rhs),
                        None => CompareKernel::new(*op),
                    },
                )),
                Op::Select if node.dtype.is_integer_backed() => Kernel::Select(Default::default()),
                _ => Kernel::None,
            })
        };
        let states = program.iter().zip(roles).map(|(node, role)| {
            let kernel = match role {
                Role::Computed => kernel(node)?,
                Role::Known(bits, validity) => Kernel::Known(bits, validity),
                Role::Unused => Kernel::Unused,
            };
            Ok((kernel, Space::default()))
        });
        Ok(Self { program, filter, states: states.collect::<Result<_>>()? })
    }

    /// Computes every node on a block, and hands the values and the rows that pass the filter to
    /// `consume`, unless there are none. An error names the first row in which any node fails.
    pub(crate) fn run(
        &mut self,
        rows: Range<usize>,
        consume: impl FnOnce(&[Value<'_>], Option<&RowMask>) -> Result<()>,
    ) -> Result<()> {
        let filter = self.filter;
        let mut error = match self.evaluate(rows.clone(), filter) {
            Ok(Some(values)) => {
                return consume(&values, filter.map(|filter| values[filter].bits()));
            }
            Ok(None) => return Ok(()),
            Err(error) => error,
        };
        // A later node may fail in an earlier row.
        let mut len = rows.len();
        while let Some(row) =
            error.row().map(|row| row as usize).filter(|row| (1..len).contains(row))
            && let Err(earlier) = self.evaluate(rows.start..rows.start + row, filter)
        {
            (error, len) = (earlier, row);
        }
        Err(error.offset_row(rows.start as u64))
    }

    fn evaluate(
        &mut self,
        rows: Range<usize>,
        filter: Option<NodeId>,
    ) -> Result<Option<Vec<Value<'_>>>> {
        let mut values = vec![Value::NOTHING; self.states.len()];
        for (id, (node, (kernel, space))) in self.program.iter().zip(&mut self.states).enumerate() {
            // A value that is made in its place is not copied, which would take as long as a kernel.
            let (earlier, [value, ..]) = values.split_at_mut(id) else { unreachable!() };
            let step = Step { program: self.program, node, values: earlier, rows: rows.clone() };
            step.run(kernel, space, value).map_err(|error| node.blame(error))?;
            if filter == Some(id) && value.bits().is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(values))
    }
}

/// One node on one block.
struct Step<'s, 'v> {
    program: &'s [Node],
    node: &'s Node,
    values: &'s [Value<'v>],
    rows: Range<usize>,
}

impl<'v> Step<'_, 'v> {
    fn input(&self, index: usize) -> &Value<'v> {
        &self.values[self.node.inputs[index]]
    }

    fn has_every_digit(&self) -> bool {
        self.node.dtype.as_decimal().is_some_and(|dtype| dtype.precision() == MAX_PRECISION)
    }

    fn all(&self) -> RowMask {
        RowMask::first(self.rows.len())
    }

    fn guard(&self) -> Option<&'v RowMask> {
        self.node.guard.map(|guard| self.values[guard].bits())
    }

    /// The rows of the guard in which every input is valid.
    #[inline]
    fn valid<'p>(&self, place: &'p mut RowMask) -> Option<&'p RowMask>
    where
        'v: 'p,
    {
        let inputs = self.node.inputs.iter().filter_map(|&id| self.values[id].valid);
        let mut masks = inputs.chain(self.guard());
        let first = masks.next()?;
        let Some(second) = masks.next() else {
            return Some(first);
        };
        *place = masks.fold(*first & *second, |all, mask| all & *mask);
        Some(place)
    }

    #[inline]
    fn run(
        &self,
        kernel: &'v mut Kernel<'_>,
        space: &'v mut Space,
        value: &mut Value<'v>,
    ) -> Result<()> {
        let rows = self.rows.clone();
        match kernel {
            Kernel::None => *value = self.run_stateless(space)?,
            Kernel::Unused => {}
            Kernel::Known(bits, validity) => {
                *value = space.bools(bits.block(rows.clone()), validity.block(rows))
            }
            Kernel::Other(column) => *value = space.load(column.slice(rows)?)?,
            Kernel::Integers(blocks, validity) => {
                value.valid = keep(validity.block(rows.clone()), &mut space.valid);
                // A reader counts rows from the start of its array, and a step from that of its block.
                let block = blocks.read(rows).map_err(|error| match error.row() {
                    Some(row) => error.at_row((row as usize).saturating_sub(self.rows.start)),
                    None => error,
                });
                value.data = Data::Integers(block?);
            }
            Kernel::Within(interval, scratch) => {
                space.bits = interval.test(self.input(0).block(), scratch);
                (value.data, value.valid) = (Data::Bools(&space.bits), self.input(0).valid);
            }
            Kernel::Lookup(kernel) => {
                *value = space.load(kernel.run(self.input(0), rows.len())?)?
            }
            Kernel::Compare(kernel) => {
                value.valid = self.valid(&mut space.valid);
                space.bits =
                    kernel.run(self.input(0).block(), self.input(1).block(), value.valid)?;
                value.data = Data::Bools(&space.bits);
            }
            Kernel::OrderUnsigned(kernel, scratch) => {
                value.valid = self.valid(&mut space.valid);
                let [a, b] = [0, 1].map(|index| self.input(index).block());
                let as_signed = kernel.run(a, b, value.valid)?;
                // Where just one of the two seems negative, the order is the other way round.
                let [a, b] = [a, b].map(|block| with_top_bit(block, scratch));
                let reversed = (a | b).without(a & b);
                space.bits = as_signed.without(reversed) | reversed.without(as_signed);
                value.data = Data::Bools(&space.bits);
            }
            Kernel::Decimal(kernel) => {
                let input = |index| (self.input(index).block(), self.input(index).valid);
                let block = kernel.run(&input, (rows.len(), self.guard()));
                value.data = Data::Integers(block.map_err(|(op, error)| match error.kind() {
                    ErrorKind::Overflow if self.has_every_digit() => suggest_scale(error, op),
                    _ => error,
                })?);
                value.valid = self.valid(&mut space.valid);
            }
            Kernel::Exact(kernel) => {
                let (values, ids) = (self.values, &self.node.inputs[..]);
                *value = kernel
                    .run(&Inputs { values, ids, len: rows.len(), guard: self.guard() }, space)?;
            }
            Kernel::Rescale(kernel) => {
                value.valid = self.valid(&mut space.valid);
                let mut live = LiveRows::strict(value.valid, rows.len());
                kernel.run(self.input(0).block(), &mut live, &mut space.integers)?;
                value.data = Data::Integers(space.integers.block());
            }
            Kernel::Sign(kernel) => {
                value.valid = self.input(0).valid;
                kernel.run(self.input(0).block(), value.valid, &mut space.integers)?;
                value.data = Data::Integers(space.integers.block());
            }
            Kernel::Select(scratch) => {
                let branches = [self.input(1).block(), self.input(2).block()];
                select(self.input(0).bits(), branches, scratch, &mut space.integers)?;
                value.valid = keep(self.selected_validity(), &mut space.valid);
                value.data = Data::Integers(space.integers.block());
            }
        }
        Ok(())
    }

    fn run_stateless(&self, space: &'v mut Space) -> Result<Value<'v>> {
        let all = self.all();
        let valid = match &self.node.op {
            Op::Literal(scalar) => return Ok(self.literal(scalar, space)),
            Op::Part(index) => {
                let Value { data: Data::Parts(parts), valid } = *self.input(0) else {
                    unreachable!("the binder gave it parts")
                };
                return Ok(Value { data: Data::Integers(parts[*index].block()), valid });
            }
            Op::Not => {
                space.bits = all.without(*self.input(0).bits());
                self.input(0).valid
            }
            Op::IsNull => {
                space.bits = all.without(self.input(0).valid_rows(all));
                None
            }
            Op::And | Op::Or => return Ok(self.connective(matches!(self.node.op, Op::Or), space)),
            Op::Guard(Test::True) if self.guard().or(self.input(0).valid).is_none() => {
                return Ok(*self.input(0));
            }
            Op::Guard(test) => {
                let within = self.guard().unwrap_or(&all);
                let rows = self.input(0).rows_that_are(*test != Test::NotFalse, *within);
                space.bits = if *test == Test::True { rows } else { within.without(rows) };
                None
            }
            Op::Select if matches!(self.node.dtype, DType::Bool(_)) => {
                let [chosen, first, second] = [0, 1, 2].map(|index| *self.input(index).bits());
                space.bits = first & chosen | second.without(chosen);
                keep(self.selected_validity(), &mut space.valid)
            }
            _ => return space.load(self.run_on_arrays()?),
        };
        Ok(Value { data: Data::Bools(&space.bits), valid })
    }

    fn literal(&self, scalar: &Scalar, space: &'v mut Space) -> Value<'v> {
        let len = self.rows.len();
        let data = match scalar.dtype() {
            DType::Bool(_) => {
                space.bits = RowMask::first(if scalar.as_bool() == Some(true) { len } else { 0 });
                Data::Bools(&space.bits)
            }
            dtype if dtype.is_integer_backed() => {
                Data::Integers(Block::constant(scalar.in_block().unwrap_or_default(), len))
            }
            _ => Data::Other(
                space.other.insert(ConstantArray::new(scalar.clone(), len).into_array()),
            ),
        };
        Value { data, valid: scalar.is_null().then_some(&RowMask::NONE) }
    }

    /// One input that is `decisive` settles a row. Otherwise it is null if any input is.
    fn connective(&self, decisive: bool, space: &'v mut Space) -> Value<'v> {
        let inputs = self.node.inputs.iter().map(|&id| &self.values[id]);
        if !decisive && inputs.clone().all(|input| input.valid.is_none()) {
            return space.bools(inputs.fold(self.all(), |all, input| all & *input.bits()), None);
        }
        let (all, mut settled, mut valid) = (self.all(), RowMask::NONE, None);
        for input in inputs {
            settled = settled | input.rows_that_are(decisive, all);
            if input.valid.is_some() {
                valid = Some(input.valid_rows(valid.unwrap_or(all)));
            }
        }
        space.bools(
            if decisive { settled } else { all.without(settled) },
            valid.map(|valid| valid | settled),
        )
    }

    fn selected_validity(&self) -> Option<RowMask> {
        let (chosen, first, second) = (*self.input(0).bits(), self.input(1), self.input(2));
        first
            .valid
            .or(second.valid)
            .map(|_| first.valid_rows(chosen) | second.valid_rows(self.all().without(chosen)))
    }

    fn run_on_arrays(&self) -> Result<ArrayRef> {
        let (len, mut place) = (self.rows.len(), RowMask::NONE);
        let valid = self.valid(&mut place);
        let array = |index: usize, valid| match self.input(index).data {
            Data::Other(array) if valid == self.input(index).valid => Ok(array.clone()),
            _ => {
                self.input(index).to_array(&self.program[self.node.inputs[index]].dtype, len, valid)
            }
        };
        let own = |index| array(index, self.input(index).valid);
        match &self.node.op {
            Op::Float(op) => {
                binary_numeric(&array(0, valid)?, &own(1)?, *op, NumericOptions::new())
            }
            Op::Cast(dtype, on_failure) => {
                let options = CastOptions::new().storage(ResultStorage::ByValue);
                let options = match on_failure {
                    OnFailure::Error => options,
                    OnFailure::Null => options.null_on_failure(),
                };
                cast(&array(0, valid)?, &dtype.as_nullable(), options)
            }
            Op::Calendar(calendar) => calendar.run(self.input(0).block(), valid),
            Op::Signed(signed) => signed.run(self.input(0).block(), valid),
            Op::DaysBetween => days_between([0, 1].map(|index| self.input(index).block()), valid),
            Op::Compare(op) => compare(&own(0)?, &own(1)?, *op),
            Op::Negate => decilane_array::negate(&own(0)?),
            Op::Abs => decilane_array::abs(&own(0)?),
            _ => {
                let chosen = self.input(0).bits();
                let rows = Vec::from_iter(
                    (0..len).map(|row| (row + if chosen.contains(row) { 0 } else { len }) as u64),
                );
                let both =
                    ChunkedArray::try_new(self.node.dtype.as_nullable(), [own(1)?, own(2)?])?;
                both.into_array().take(&PrimitiveArray::from(rows).into_array())
            }
        }
    }
}

/// The value of a node whose inputs are all literals.
pub(crate) fn fold_constants(node: &Node, program: &[Node]) -> Option<Result<Scalar>> {
    let is_literal = |&id: &NodeId| matches!(program[id].op, Op::Literal(_));
    let has_one_value = match &node.op {
        Op::Column(_) | Op::Literal(_) | Op::Guard(_) => false,
        Op::Exact(exact) => !matches!(exact.ending, Ending::Parts { .. }),
        _ => true,
    };
    if !has_one_value || !node.inputs.iter().all(is_literal) {
        return None;
    }
    let mut alone = Vec::from_iter(node.inputs.iter().map(|&id| program[id].clone()));
    alone.push(Node { inputs: (0..alone.len()).collect(), guard: None, ..node.clone() });
    let one_row = ConstantArray::null(&DType::Null, 1).into_array();
    Some(evaluate_alone(&alone, &one_row).and_then(|result| result.scalar_at(0)))
}

/// The values of a program's last node, on a table of one column.
pub(crate) fn evaluate_alone(program: &[Node], column: &ArrayRef) -> Result<ArrayRef> {
    let (last, roles) = (program.len() - 1, std::iter::repeat_with(|| Role::Computed));
    let mut machine = Machine::with_roles(program, roles, None, std::slice::from_ref(column))?;
    let mut collector = Collector::try_new(&program[last].dtype, column.len())?;
    for rows in block_ranges(column.len()) {
        machine.run(rows.clone(), |values, _| collector.push(&values[last], rows.len(), None))?;
    }
    collector.finish()
}

/// The first `len` rows of a mask.
pub(crate) fn to_bitmap(mask: &RowMask, len: usize) -> Bitmap {
    let mut bits = BitmapBuilder::with_capacity(len);
    bits.push_block(mask, len);
    bits.finish()
}
