//! The functions of dates, and the days between two.

use std::sync::Arc;

use decilane_dtype::internal::{NoteInternals, parse_iso_moment};
use decilane_dtype::{DType, Note, NoteKind, Nullability, PType, Result, bail};

use super::{Binder, Guard};
use crate::calendar::{Calendar, DateFunction};
use crate::exact::Watch;
use crate::parse::SQL_HINT;
use crate::program::{NodeId, Op};
use crate::zone::Zone;

const DATE: DType = DType::Date(Nullability::NonNullable);

impl Binder<'_> {
    pub(super) fn date_function(
        &mut self,
        function: DateFunction,
        id: NodeId,
        guard: Guard,
    ) -> Result<NodeId> {
        let id = if self.dtype(id).is_temporal() { id } else { self.adapt(id, &DATE)? };
        let calendar = Calendar::try_new(function, self.dtype(id));
        let calendar = calendar.map_err(|error| self.blame(id, error))?;
        Ok(self.push(Op::Calendar(calendar), [id], guard, function.result_type()))
    }

    /// `a - b`, of which at least one is a date or a timestamp.
    pub(super) fn days_between(&mut self, operands: [NodeId; 2], guard: Guard) -> Result<NodeId> {
        let dtypes = operands.map(|id| self.dtype(id));
        if dtypes.iter().any(|dtype| matches!(dtype, DType::Timestamp(..))) {
            bail!(
                InvalidType,
                "`-` gives the days between two dates, so write `date_trunc('day', x)` for a timestamp"
            );
        } else if dtypes.iter().any(|dtype| dtype.as_exact_number().is_some()) {
            bail!(InvalidType, "`-` takes two numbers or two dates; {SQL_HINT}");
        }
        let dates = self.of_one_type(operands, guard)?;
        let days = DType::Primitive(PType::I64, Nullability::NonNullable);
        Ok(self.push(Op::DaysBetween, dates, guard, days))
    }

    /// Gives a note if one operand has a zone, and the other could be meant in it.
    pub(super) fn note_assumed_utc(&mut self, operands: [NodeId; 2]) {
        let zone = operands.iter().find_map(|&id| match self.dtype(id) {
            DType::Timestamp(_, Some(zone), _) => Some(zone),
            _ => None,
        });
        let has_no_zone = |&id: &NodeId| match (&self.program[id].op, self.dtype(id)) {
            (Op::Literal(text), DType::Utf8(_)) => (text.as_str().and_then(parse_iso_moment))
                .is_some_and(|moment| moment.time.unwrap_or_default().offset.is_none()),
            (_, dtype) => matches!(dtype, DType::Date(_)),
        };
        if let Some(zone) = zone.filter(|zone| Zone::named(Some(zone)).ok() != Some(Zone::UTC))
            && operands.iter().any(has_no_zone)
        {
            let message = format!(
                "a date or time without an offset is in UTC, even beside a timestamp in {zone}; to go \
                 by the days there, compare `date_trunc('day', x)`, or else add an offset such as +01:00"
            );
            self.watches.push(Arc::new(Watch::due(Note::on(NoteKind::AssumedUtc, &message))));
        }
    }
}
