//! Names in any letter case, as in `eval`.
//!
//! DataFusion gets every name in lower case, and the output gets its spelling back. Only names that
//! differ in nothing else stay as they are.

use std::collections::{HashMap, HashSet};

use datafusion::sql::sqlparser::keywords::Keyword;

use super::Statement;
use super::statement::{keyword, word};

#[derive(Default)]
pub(super) struct Names {
    /// Those of all tables, read or not.
    pub(super) columns: Vec<String>,
    kept: HashSet<String>,
    /// By the name in lower case.
    spellings: HashMap<String, String>,
}

impl Names {
    /// The spelling after `as` outranks that of a table.
    pub(super) fn with_aliases_of(statement: &Statement) -> Self {
        let mut names = Self::default();
        for [before, name] in statement.tokens.array_windows() {
            if let Some(name) = word(&name.token).filter(|_| keyword(&before.token) == Keyword::AS)
            {
                names.spell(&name.value);
            }
        }
        names
    }

    pub(super) fn add_table(&mut self, columns: &[String]) {
        let mut counts = HashMap::<String, usize>::new();
        columns.iter().for_each(|column| *counts.entry(column.to_lowercase()).or_default() += 1);
        for column in columns {
            self.spell(column);
            if counts[&column.to_lowercase()] > 1 {
                self.keep(column);
            }
        }
        self.columns.extend_from_slice(columns);
    }

    /// Takes in the names that nothing else has spelt.
    pub(super) fn add_words_of(&mut self, statement: &Statement) {
        let words = statement.tokens.iter().filter_map(|each| word(&each.token));
        words.for_each(|word| self.spell(&word.value));
    }

    fn spell(&mut self, name: &str) {
        self.spellings.entry(name.to_lowercase()).or_insert_with(|| name.to_owned());
    }

    pub(super) fn keep(&mut self, name: &str) {
        self.kept.insert(name.to_owned());
    }

    pub(super) fn is_kept(&self, name: &str) -> bool {
        self.kept.contains(name)
    }

    /// What DataFusion knows a name by.
    pub(super) fn folded(&self, name: &str) -> String {
        if self.is_kept(name) { name.to_owned() } else { name.to_lowercase() }
    }

    /// What the user knows it by.
    pub(super) fn spelling_of<'a>(&'a self, folded: &'a str) -> &'a str {
        self.spellings.get(folded).filter(|_| !self.is_kept(folded)).map_or(folded, String::as_str)
    }
}
