//! The keys in one `--group-by`.

#[derive(Clone)]
pub(crate) struct KeyList(pub(crate) Vec<ListedKey>);

#[derive(Clone)]
pub(crate) struct ListedKey {
    /// A name or an expression.
    pub(crate) text: String,
    /// The same as names alone, in which a parenthesis is a character like any other.
    pub(crate) as_columns: Vec<String>,
}

impl KeyList {
    /// Splits at the commas outside of quotes and calls. A name that holds a comma is in double quotes.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        // A name may have a parenthesis or an apostrophe without its partner.
        let are_paired = text.matches('(').count() == text.matches(')').count();
        let has_strings = text.matches('\'').count().is_multiple_of(2);
        let mut trial = Nesting { has_calls: true, has_strings, ..Nesting::default() };
        text.chars().for_each(|character| trial.pass(character));
        // One in a string needs no partner.
        let has_calls = are_paired || (trial.quote.is_none() && trial.depth == 0);
        let keys = Nesting { has_calls, has_strings, ..Nesting::default() }.split(text);
        keys.map(ListedKey::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl ListedKey {
    fn parse(written: &str) -> Result<Self, &'static str> {
        if written.is_empty() {
            return Err("expected column names with commas between them");
        }
        // An expression may start and end with a quote too, as `"a" + "b"` does.
        let is_one_name =
            !between_quotes(written).is_some_and(|inner| inner.replace("\"\"", "").contains('"'));
        Ok(Self {
            text: if is_one_name { unquoted(written) } else { written.to_owned() },
            as_columns: Nesting::default().split(written).map(unquoted).collect(),
        })
    }
}

fn between_quotes(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"')
}

fn unquoted(name: &str) -> String {
    between_quotes(name).map_or_else(|| name.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// The quote and the calls that are open at a place in a list of keys.
#[derive(Default)]
struct Nesting {
    has_calls: bool,
    has_strings: bool,
    quote: Option<char>,
    depth: i32,
}

impl Nesting {
    fn split(mut self, text: &str) -> impl Iterator<Item = &str> {
        let pieces = text.split(move |character| {
            self.pass(character);
            character == ',' && self.quote.is_none() && self.depth <= 0
        });
        pieces.map(str::trim)
    }

    fn pass(&mut self, character: char) {
        match (self.quote, character) {
            (Some(open), _) if open == character => self.quote = None,
            (None, '"') => self.quote = Some('"'),
            (None, '\'') if self.has_strings && self.depth > 0 => self.quote = Some('\''),
            (None, '(') if self.has_calls => self.depth += 1,
            (None, ')') if self.has_calls => self.depth -= 1,
            _ => {}
        }
    }
}
