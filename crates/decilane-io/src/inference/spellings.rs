//! Keys such as `4.1` and `4.10`, which are two codes and one number.

use std::collections::BTreeMap;

use prost::Message;

use super::DecimalMark;

/// How the values of a key are written, until two spellings of one are found.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Spellings {
    /// By their text without the zeros that end its fraction.
    #[prost(btree_map = "string, string", tag = "1")]
    by_value: BTreeMap<String, String>,
    /// Two, or none.
    #[prost(string, repeated, tag = "2")]
    pub(super) merging: Vec<String>,
}

impl Spellings {
    /// More accounts than a chart has.
    const MAX_VALUES: usize = 1 << 16;

    pub(crate) fn is_complete(&self) -> bool {
        !self.merging.is_empty() || self.by_value.len() >= Self::MAX_VALUES
    }

    pub(crate) fn observe(&mut self, cell: &str, mark: DecimalMark) {
        let has_fraction = cell.contains(mark.sign()) && !cell.contains(['e', 'E']);
        let value = if has_fraction { cell.trim_end_matches('0') } else { cell };
        self.insert(value.trim_end_matches(mark.sign()), cell);
    }

    fn insert(&mut self, value: &str, cell: &str) {
        match self.by_value.get(value) {
            _ if self.is_complete() => {}
            None => drop(self.by_value.insert(value.to_owned(), cell.to_owned())),
            Some(earlier) if earlier == cell => {}
            Some(earlier) => self.merging = vec![earlier.clone(), cell.to_owned()],
        }
    }

    pub(crate) fn merge(&mut self, later: &Self) {
        later.by_value.iter().for_each(|(value, cell)| self.insert(value, cell));
        if self.merging.is_empty() {
            self.merging.clone_from(&later.merging);
        }
    }
}
