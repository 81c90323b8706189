//! A query as SQL, for a user who has asked it for something that only SQL has.

use std::fmt;

/// The parts of a query, as the user wrote them.
#[derive(Default)]
#[allow(missing_docs)]
pub struct AsSql {
    /// As it is to stand after `from`.
    pub table: String,
    pub outputs: Vec<String>,
    pub filters: Vec<String>,
    pub keys: Vec<String>,
    pub having: Option<String>,
    pub order_by: Option<String>,
    pub limit: Option<String>,
}

impl AsSql {
    fn is_output(&self, key: &str) -> bool {
        let Ok(query) = crate::Query::parse(&self.outputs) else {
            return false;
        };
        let is_named = |name: &str| name.eq_ignore_ascii_case(key) || name == spelt(key);
        query.outputs.iter().any(|output| {
            is_named(&output.formula) || output.alias.as_deref().is_some_and(is_named)
        })
    }
}

/// A key is a call, or else a name that may need quotes.
fn spelt(key: &str) -> String {
    let is_plain = key.chars().all(|sign| sign.is_alphanumeric() || sign == '_');
    if is_plain || key.contains('(') {
        key.to_owned()
    } else {
        format!("\"{}\"", key.replace('"', "\"\""))
    }
}

impl fmt::Display for AsSql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unlisted = self.keys.iter().filter(|key| !self.is_output(key)).map(|key| spelt(key));
        let outputs = Vec::from_iter(unlisted.chain(self.outputs.iter().cloned()));
        write!(f, "select {} from {}", outputs.join(", "), self.table)?;
        let filter = match &self.filters[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(format!("({})", several.join(") and ("))),
        };
        let keys = Vec::from_iter(self.keys.iter().map(|key| spelt(key))).join(", ");
        let keys = Some(keys).filter(|keys| !keys.is_empty());
        let clauses = [
            ("where", filter.as_ref()),
            ("group by", keys.as_ref()),
            ("having", self.having.as_ref()),
            // A query sorts its groups, and SQL does not.
            ("order by", self.order_by.as_ref().or(keys.as_ref())),
            ("limit", self.limit.as_ref()),
        ];
        clauses
            .into_iter()
            .try_for_each(|(word, text)| text.map_or(Ok(()), |text| write!(f, " {word} {text}")))
    }
}
