//! All that a query does with one column.

use decilane_expr::internal::Use;

use super::units::Leniency;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Uses(u32);

impl Uses {
    /// Those by which text is read as numbers or dates wherever it plainly is such.
    pub(crate) fn of_values() -> Self {
        let mut uses = Self::default();
        uses.add(Use::Ranked);
        uses.add(Use::Compared);
        uses
    }

    pub(crate) fn add(&mut self, used: Use) {
        self.0 |= 1 << used as u32;
    }

    pub(crate) fn include(self, some: &[Use]) -> bool {
        some.iter().any(|&used| self.0 >> used as u32 & 1 == 1)
    }

    pub(crate) fn cast_to_numbers(self) -> bool {
        self.include(&[Use::CastToNumber, Use::TriedAsNumber])
    }

    /// Whether the query fails, or ranks wrongly, if numbers stay text.
    pub(crate) fn need_numbers(self) -> bool {
        self.include(&[Use::Computed, Use::Subtracted, Use::Ranked, Use::Compared])
    }

    pub(super) fn leniency(self) -> Leniency {
        if self.cast_to_numbers() || self.include(&[Use::Computed, Use::Subtracted]) {
            Leniency::Full
        } else if self.need_numbers() {
            Leniency::Tentative
        } else {
            Leniency::None
        }
    }

    /// Whether the query fails, or gives other rows, if dates stay text.
    pub(crate) fn need_dates(self) -> bool {
        self.order_values()
            || self.include(&[
                Use::Dated,
                Use::Subtracted,
                Use::CastToDate,
                Use::Matched,
                Use::MatchedWithDate,
            ])
    }

    pub(super) fn order_values(self) -> bool {
        self.include(&[Use::Ranked, Use::Compared, Use::OrderedByDate, Use::OrderedByString])
    }
}
