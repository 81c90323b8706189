//! Running a [`Program`] on one block.

use std::ops::Range;

use decilane_array::{
    Array, ArrayRef, BitmapBuilder, Blocks, BoolArray, CastOptions, ChunkedArray, ConstantArray,
    PrimitiveArray, Validity, binary_numeric, cast, compare,
};
use decilane_dtype::{DType, ErrorKind, NumericOptions, Result, ResultStorage, Scalar};
use decilane_lanes::{
    BinaryKernel, Block, CompareKernel, LaneVec, Output, RescaleKernel, RowMask, SignKernel, select,
};

use crate::bind::suggest_scale;
use crate::collect::Collector;
use crate::program::{Node, NodeId, Op, Test};

/// One node's rows in one block.
pub(crate) struct Value<'a> {
    pub(crate) data: Data<'a>,
    /// `None` if every row is valid.
    pub(crate) valid: Option<RowMask>,
}

#[derive(Clone)]
pub(crate) enum Data<'a> {
    /// Decimals, integers, dates and timestamps.
    Integers(Block<'a>),
    Bools(RowMask),
    /// Text and floats, which are left to the array kernels.
    Other(ArrayRef),
}

impl<'a> Value<'a> {
    fn block(&self) -> Block<'a> {
        match self.data {
            Data::Integers(block) => block,
            _ => unreachable!("the binder checked the type"),
        }
    }

    fn bits(&self) -> RowMask {
        match self.data {
            Data::Bools(bits) => bits,
            _ => unreachable!("the binder checked the type"),
        }
    }

    /// The valid rows among `all`.
    pub(crate) fn valid_rows(&self, all: RowMask) -> RowMask {
        self.valid.map_or(all, |valid| valid & all)
    }

    /// The valid rows among `all` that hold this bool.
    fn rows_that_are(&self, wanted: bool, all: RowMask) -> RowMask {
        if wanted {
            self.valid_rows(all) & self.bits()
        } else {
            self.valid_rows(all).without(self.bits())
        }
    }

    /// The value as an array of `len` rows, null outside `valid`.
    pub(crate) fn to_array(
        &self,
        dtype: &DType,
        len: usize,
        valid: Option<RowMask>,
    ) -> Result<ArrayRef> {
        let mut collector = Collector::try_new(&dtype.as_nullable(), len)?;
        collector.push(&Value { data: self.data.clone(), valid }, len, None)?;
        collector.finish()
    }
}

/// What a node keeps from block to block.
enum Kernel<'a> {
    None,
    Integers(Blocks<'a>, Validity),
    Other(&'a ArrayRef),
    Decimal(Box<BinaryKernel>),
    Rescale(Box<RescaleKernel>),
    Sign(SignKernel),
    Compare(Box<CompareKernel>),
    Select([LaneVec; 2]),
}

/// A program with its scratch space, reading some columns.
pub(crate) struct Machine<'a> {
    program: &'a [Node],
    states: Vec<(Kernel<'a>, Output)>,
}

impl<'a> Machine<'a> {
    pub(crate) fn try_new(program: &'a [Node], columns: &'a [ArrayRef]) -> Result<Self> {
        let kernel = |node: &Node| {
            let input = |index: usize| &program[node.inputs[index]].dtype;
            Ok(match &node.op {
                Op::Column(index) if node.dtype.is_integer_backed() => {
                    Kernel::Integers(columns[*index].blocks()?, columns[*index].validity()?)
                }
                Op::Column(index) => Kernel::Other(&columns[*index]),
                Op::Decimal(plan) => Kernel::Decimal(Box::new(BinaryKernel::new(*plan))),
                Op::Rescale(plan) => Kernel::Rescale(Box::new(RescaleKernel::new(*plan))),
                Op::Negate if !node.dtype.is_float() => Kernel::Sign(SignKernel::negate()),
                Op::Abs if !node.dtype.is_float() => Kernel::Sign(SignKernel::abs()),
                Op::Compare(op) if input(0).is_integer_backed() => Kernel::Compare(Box::new(
                    match input(0).as_exact_number().zip(input(1).as_exact_number()) {
                        Some((lhs, rhs)) => CompareKernel::for_types(*op, lhs, rhs),
                        None => CompareKernel::new(*op),
                    },
                )),
                Op::Select if node.dtype.is_integer_backed() => Kernel::Select(Default::default()),
                _ => Kernel::None,
            })
        };
        let states = program
            .iter()
            .map(|node| Ok((kernel(node)?, Output::default())))
            .collect::<Result<_>>()?;
        Ok(Self { program, states })
    }

    /// Computes every node on a block, and hands the values and the rows that pass `filter` to
    /// `consume`, unless there are none. An error names the first row in which any node fails.
    pub(crate) fn run(
        &mut self,
        rows: Range<usize>,
        filter: Option<NodeId>,
        consume: impl FnOnce(&[Value<'_>], Option<RowMask>) -> Result<()>,
    ) -> Result<()> {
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
        let mut values = Vec::with_capacity(self.program.len());
        for (id, (node, (kernel, output))) in self.program.iter().zip(&mut self.states).enumerate()
        {
            let step = Step { program: self.program, node, values: &values, rows: rows.clone() };
            let value = step.run(kernel, output).map_err(|error| error.in_column(&node.column))?;
            if filter == Some(id) && value.bits().is_empty() {
                return Ok(None);
            }
            values.push(value);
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

    fn all(&self) -> RowMask {
        RowMask::first(self.rows.len())
    }

    /// The rows of the guard in which every input is valid.
    fn valid(&self) -> Option<RowMask> {
        let guard = self.node.guard.map(|guard| self.values[guard].bits());
        self.node
            .inputs
            .iter()
            .filter_map(|&id| self.values[id].valid)
            .chain(guard)
            .reduce(|a, b| a & b)
    }

    fn run(&self, kernel: &'v mut Kernel<'_>, output: &'v mut Output) -> Result<Value<'v>> {
        let mut valid = self.valid();
        match kernel {
            Kernel::None => return self.run_stateless(valid, output),
            Kernel::Other(column) => return load(column.slice(self.rows.clone())?, output),
            Kernel::Integers(blocks, validity) => {
                return Ok(Value {
                    data: Data::Integers(blocks.read(self.rows.clone())?),
                    valid: validity.block(self.rows.clone()),
                });
            }
            Kernel::Compare(kernel) => {
                let bits =
                    kernel.run(self.input(0).block(), self.input(1).block(), valid.as_ref())?;
                return Ok(Value { data: Data::Bools(bits), valid });
            }
            Kernel::Decimal(kernel) => {
                kernel
                    .run(self.input(0).block(), self.input(1).block(), valid.as_ref(), output)
                    .map_err(|error| match &self.node.op {
                        Op::Decimal(plan) if error.kind() == ErrorKind::Overflow => {
                            suggest_scale(error, plan.op())
                        }
                        _ => error,
                    })?;
            }
            Kernel::Rescale(kernel) => kernel.run(self.input(0).block(), valid.as_ref(), output)?,
            Kernel::Sign(kernel) => kernel.run(self.input(0).block(), valid.as_ref(), output)?,
            Kernel::Select(scratch) => {
                select(
                    &self.input(0).bits(),
                    [self.input(1).block(), self.input(2).block()],
                    scratch,
                    output,
                )?;
                valid = self.selected_validity();
            }
        }
        Ok(Value { data: Data::Integers(output.block()), valid })
    }

    fn run_stateless(&self, valid: Option<RowMask>, output: &'v mut Output) -> Result<Value<'v>> {
        let all = self.all();
        let (bits, valid) = match &self.node.op {
            Op::Literal(scalar) => return Ok(self.literal(scalar)),
            Op::Not => (all.without(self.input(0).bits()), valid),
            Op::IsNull => (all.without(self.input(0).valid_rows(all)), None),
            Op::And => self.connective(false),
            Op::Or => self.connective(true),
            Op::Guard(test) => {
                let within = self.node.guard.map_or(all, |guard| self.values[guard].bits());
                let rows = self.input(0).rows_that_are(*test != Test::NotFalse, within);
                (if *test == Test::True { rows } else { within.without(rows) }, None)
            }
            Op::Select if matches!(self.node.dtype, DType::Bool(_)) => {
                let chosen = self.input(0).bits();
                (
                    self.input(1).bits() & chosen | self.input(2).bits().without(chosen),
                    self.selected_validity(),
                )
            }
            _ => return load(self.run_on_arrays(valid)?, output),
        };
        Ok(Value { data: Data::Bools(bits), valid })
    }

    fn literal(&self, scalar: &Scalar) -> Value<'v> {
        let len = self.rows.len();
        let data = match scalar.dtype() {
            DType::Bool(_) => {
                Data::Bools(RowMask::first(if scalar.as_bool() == Some(true) { len } else { 0 }))
            }
            dtype if dtype.is_integer_backed() => {
                Data::Integers(Block::constant(scalar.as_integer().unwrap_or_default(), len))
            }
            _ => Data::Other(ConstantArray::new(scalar.clone(), len).into_array()),
        };
        Value { data, valid: scalar.is_null().then_some(RowMask::NONE) }
    }

    /// One input that is `decisive` settles a row. Otherwise it is null if any input is.
    fn connective(&self, decisive: bool) -> (RowMask, Option<RowMask>) {
        let all = self.all();
        let inputs = self.node.inputs.iter().map(|&id| &self.values[id]);
        let settled = inputs
            .fold(RowMask::NONE, |settled, input| settled | input.rows_that_are(decisive, all));
        (
            if decisive { settled } else { all.without(settled) },
            self.valid().map(|valid| valid | settled),
        )
    }

    fn selected_validity(&self) -> Option<RowMask> {
        let (chosen, first, second) = (self.input(0).bits(), self.input(1), self.input(2));
        first
            .valid
            .or(second.valid)
            .map(|_| first.valid_rows(chosen) | second.valid_rows(self.all().without(chosen)))
    }

    fn run_on_arrays(&self, valid: Option<RowMask>) -> Result<ArrayRef> {
        let len = self.rows.len();
        let array = |index: usize, valid| match &self.input(index).data {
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
            Op::Cast(dtype) => cast(
                &array(0, valid)?,
                &dtype.as_nullable(),
                CastOptions::new().storage(ResultStorage::ByValue),
            ),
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

/// Turns an array of one block into a value.
fn load(array: ArrayRef, output: &mut Output) -> Result<Value<'_>> {
    let rows = 0..array.len();
    let valid = array.validity()?.block(rows.clone());
    let data = match array.dtype() {
        DType::Bool(_) => Data::Bools(array.execute::<BoolArray>()?.bits().block(rows)),
        dtype if dtype.is_integer_backed() => {
            output.push(array.blocks()?.read(rows)?, valid.as_ref())?;
            Data::Integers(output.block())
        }
        _ => Data::Other(array),
    };
    Ok(Value { data, valid })
}

/// The value of a node whose inputs are all literals.
pub(crate) fn fold_constants(node: &Node, program: &[Node]) -> Option<Result<Scalar>> {
    let is_literal = |&id: &NodeId| matches!(program[id].op, Op::Literal(_));
    if node.inputs.is_empty()
        || matches!(node.op, Op::Guard(_))
        || !node.inputs.iter().all(is_literal)
    {
        return None;
    }
    let mut alone = Vec::from_iter(node.inputs.iter().map(|&id| program[id].clone()));
    alone.push(Node { inputs: (0..alone.len()).collect(), guard: None, ..node.clone() });
    let fold = || {
        let mut collector = Collector::try_new(&node.dtype, 1)?;
        Machine::try_new(&alone, &[])?
            .run(0..1, None, |values, _| collector.push(&values[node.inputs.len()], 1, None))?;
        collector.finish()?.scalar_at(0)
    };
    Some(fold())
}

/// The first `len` rows of a mask.
pub(crate) fn to_bitmap(mask: &RowMask, len: usize) -> decilane_array::Bitmap {
    let mut bits = BitmapBuilder::with_capacity(len);
    bits.push_block(mask, len);
    bits.finish()
}
