//! The types in which operands meet.

use decilane_dtype::internal::parse_iso_moment;
use decilane_dtype::{
    DType, DecimalDType, Error, MAX_PRECISION, Nullability, Result, Scalar, TimeUnit, error,
    least_supertype,
};

use super::{BOOL, Binder, Guard};
use crate::calendar::DIGITS_HINT;
use crate::parse::SQL_HINT;
use crate::program::{Node, NodeId, Op};

const BYTES_HINT: &str = "if the bytes are a number, use cast(... as uint256), or declare the column \
    with `--type` (`types` in a program)";

impl Binder<'_> {
    /// The decimal type in which a node takes part in exact arithmetic.
    pub(super) fn exact_type(&self, id: NodeId) -> Result<DecimalDType> {
        match self.dtype(id) {
            DType::Null => DecimalDType::try_new(1, 0),
            dtype => dtype.as_exact_number().ok_or_else(|| {
                let mut error = error!(InvalidType, "{dtype} is not an exact number");
                if dtype.is_float() || matches!(dtype, DType::Utf8(_)) {
                    error = error.with_hint("use cast(... as decimal(p,s))");
                } else if matches!(dtype, DType::Binary(_)) {
                    error = error.with_hint(BYTES_HINT);
                } else if dtype.is_temporal() {
                    error = error.with_hint(SQL_HINT);
                }
                self.blame(id, error)
            }),
        }
    }

    pub(super) fn as_bool(&mut self, id: NodeId) -> Result<NodeId> {
        match self.dtype(id) {
            DType::Null | DType::Bool(_) => self.adapt(id, &BOOL),
            dtype => Err(self
                .blame(id, error!(InvalidType, "a condition must be true or false, not {dtype}"))),
        }
    }

    /// Names the input column, if the node is one.
    pub(super) fn blame(&self, id: NodeId, error: Error) -> Error {
        match &self.program[id] {
            Node { op: Op::Column(_), column: Some(column), .. } => error.in_column(column),
            _ => error,
        }
    }

    /// Whether a node is a literal that is written the same in `dtype`: a null in any type, a
    /// number among floats, or a string among dates, timestamps, bytes or `uint256`.
    fn can_adapt(&self, id: NodeId, dtype: &DType) -> bool {
        let own = self.dtype(id);
        let fits = *own == DType::Null
            || (own.as_exact_number().is_some() && dtype.is_float())
            || (matches!(own, DType::Utf8(_)) && takes_strings(dtype));
        fits && matches!(self.program[id].op, Op::Literal(_))
    }

    /// Gives a literal the type of its surroundings, if it [can take it](Self::can_adapt).
    pub(super) fn adapt(&mut self, id: NodeId, dtype: &DType) -> Result<NodeId> {
        let scalar = match &self.program[id].op {
            Op::Literal(scalar) if self.can_adapt(id, dtype) && scalar.is_null() => {
                Scalar::null(dtype)
            }
            Op::Literal(scalar) if self.can_adapt(id, dtype) => Scalar::parse(
                &scalar.to_string(),
                &dtype.with_nullability(Nullability::NonNullable),
            )?,
            _ => return Ok(id),
        };
        Ok(self.literal(scalar))
    }

    pub(super) fn of_one_type(
        &mut self,
        operands: [NodeId; 2],
        guard: Guard,
    ) -> Result<[NodeId; 2]> {
        let dtype = self.common_type(&operands)?;
        let [a, b] = [self.adapt(operands[0], &dtype)?, self.adapt(operands[1], &dtype)?];
        Ok([self.cast(a, &dtype, guard)?, self.cast(b, &dtype, guard)?])
    }

    /// A timestamp and what it is compared with, each in its own unit, since a common one may be
    /// too fine to reach a far date.
    pub(super) fn as_timestamps(
        &mut self,
        mut operands: [NodeId; 2],
        guard: Guard,
    ) -> Result<Option<[NodeId; 2]>> {
        let zone = operands.iter().find_map(|&id| match self.dtype(id) {
            DType::Timestamp(_, zone, _) => Some(zone.clone()),
            _ => None,
        });
        let Some(seconds) =
            zone.map(|zone| DType::Timestamp(TimeUnit::Second, zone, Nullability::NonNullable))
        else {
            return Ok(None);
        };
        if !operands.iter().all(|&id| self.dtype(id).is_temporal() || self.can_adapt(id, &seconds))
        {
            return Ok(None);
        }
        self.note_assumed_utc(operands);
        for id in &mut operands {
            *id = match self.dtype(*id) {
                DType::Date(_) => self.cast(*id, &seconds, guard)?,
                _ => self.adapt(*id, &self.fine_enough_for(*id, seconds.clone()))?,
            };
        }
        Ok(Some(operands))
    }

    pub(super) fn common_type(&self, nodes: &[NodeId]) -> Result<DType> {
        let leader = nodes
            .iter()
            .map(|&id| self.dtype(id))
            .find(|dtype| dtype.is_float() || takes_strings(dtype));
        let mut common = DType::Null;
        for &id in
            nodes.iter().filter(|&&id| !leader.is_some_and(|leader| self.can_adapt(id, leader)))
        {
            common = joint_type(&common, self.dtype(id)).ok_or_else(|| {
                let error = error!(
                    InvalidType,
                    "{common} and {} do not go together; cast one of them",
                    self.dtype(id)
                );
                let is_date = |&id: &NodeId| {
                    matches!(&self.program[id].op, Op::Literal(value) if parse_iso_moment(&value.to_string()).is_some())
                };
                let error = if nodes.iter().any(is_date) { error.with_hint(DIGITS_HINT) } else { error };
                let has_bytes = nodes.iter().any(|&id| matches!(self.dtype(id), DType::Binary(_)));
                let error = if has_bytes { error.with_hint(BYTES_HINT) } else { error };
                // Text beside numbers is most often a column of numbers with one bad cell.
                let text = nodes.iter().find(|&&id| matches!(self.dtype(id), DType::Utf8(_)));
                self.blame(*text.unwrap_or(&id), error)
            })?;
        }
        Ok(nodes.iter().fold(common, |common, &id| self.fine_enough_for(id, common)))
    }

    /// A string among timestamps may have a finer fraction of a second than they do.
    fn fine_enough_for(&self, id: NodeId, dtype: DType) -> DType {
        let (Op::Literal(scalar), DType::Utf8(_), DType::Timestamp(own, zone, nullability)) =
            (&self.program[id].op, self.dtype(id), &dtype)
        else {
            return dtype;
        };
        [*own, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond]
            .into_iter()
            .filter(|unit| unit.per_second() >= own.per_second())
            .map(|unit| DType::Timestamp(unit, zone.clone(), *nullability))
            .find(|finer| Scalar::parse(&scalar.to_string(), finer).is_ok())
            .unwrap_or(dtype)
    }
}

fn takes_strings(dtype: &DType) -> bool {
    dtype.is_temporal() || matches!(dtype, DType::Binary(_) | DType::UInt256(_))
}

pub(super) fn decimal(decimal: DecimalDType) -> DType {
    DType::Decimal(decimal, Nullability::NonNullable)
}

/// The least supertype or, failing that, a type to which a cast is exact wherever it succeeds.
fn joint_type(a: &DType, b: &DType) -> Option<DType> {
    least_supertype(a, b).or_else(|| match (a, b) {
        (DType::Date(_), time @ DType::Timestamp(..))
        | (time @ DType::Timestamp(..), DType::Date(_)) => Some(time.clone()),
        (DType::Timestamp(a_unit, ..), DType::Timestamp(b_unit, ..)) => {
            Some(if a_unit.per_second() >= b_unit.per_second() { a } else { b }.clone())
        }
        _ => {
            let scale = a.as_exact_number()?.scale().max(b.as_exact_number()?.scale());
            DecimalDType::try_new(MAX_PRECISION, scale).ok().map(decimal)
        }
    })
}
