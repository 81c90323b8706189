//! Keeping the strings of a long `in` out of sqlparser's tokens and tree.
//!
//! Those cost over a microsecond for each item, which for a list of addresses is more than all else
//! that planning does. So the plain strings that a list starts with are cut out, all but the first,
//! and put back afterwards.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Location, Span, TokenWithSpan, Tokenizer};

use crate::ast::Expr;
use crate::place::Place;

/// A shorter run is left in the text.
const LEAST_STRINGS: usize = 16;

/// Where strings stand side by side after a parenthesis, each with a comma behind it. The ranges
/// of bytes take in their quotes.
pub(crate) struct Runs(Vec<Vec<Range<usize>>>);

/// The strings that were cut out, by the start of the one before them.
#[derive(Default)]
pub(crate) struct CutStrings(BTreeMap<Location, Vec<Expr>>);

impl Runs {
    /// A run may lie inside a quoted name, a string or a comment. Its tokens are then refused.
    pub(crate) fn find(text: &str) -> Self {
        let mut runs = Vec::new();
        let mut position = 0;
        while let Some(parenthesis) = text[position..].find('(') {
            position += parenthesis + 1;
            let run = Vec::from_iter(std::iter::from_fn(|| next_string(text, &mut position)));
            if run.len() >= LEAST_STRINGS {
                runs.push(run);
            }
        }
        Self(runs)
    }

    pub(crate) fn cut_count(&self) -> usize {
        self.0.iter().map(|run| run.len() - 1).sum()
    }

    /// The tokens of the remaining text, at their places in the whole, and the strings that they lack.
    /// It is `None` if a cut leaves a quote open.
    pub(crate) fn cut(
        &self,
        text: &Arc<str>,
        dialect: &dyn Dialect,
    ) -> Option<(Vec<TokenWithSpan>, CutStrings)> {
        let (mut tokens, mut strings) = (Vec::new(), CutStrings::default());
        let mut cursor = Cursor { text, position: 0, location: Location::new(1, 1) };
        for run in &self.0 {
            let (first, others) = run.split_first()?;
            tokens.extend(cursor.tokens_up_to(first.end, dialect)?);
            let first_start = tokens.last()?.span.start;
            let literals = others.iter().map(|quoted| {
                let span = Span::new(cursor.move_to(quoted.start), cursor.move_to(quoted.end));
                let literal = Expr::literal(&text[quoted.start + 1..quoted.end - 1]);
                Expr { place: Place::new(text, span), ..literal }
            });
            strings.0.insert(first_start, literals.collect());
        }
        tokens.extend(cursor.tokens_up_to(text.len(), dialect)?);
        Some((tokens, strings))
    }
}

/// Moves past a string and its comma. Any other item, or a string with a quote in it, ends the run.
fn next_string(text: &str, position: &mut usize) -> Option<Range<usize>> {
    let quoted = text[*position..].trim_ascii_start();
    let (_, after_string) = quoted.strip_prefix('\'')?.split_once('\'')?;
    let after_comma = after_string.trim_ascii_start().strip_prefix(',')?;
    *position = text.len() - after_comma.len();
    Some(text.len() - quoted.len()..text.len() - after_string.len())
}

impl CutStrings {
    /// Completes the operands of an `in`, which are its subject and then its list.
    pub(crate) fn put_back(&mut self, operands: &mut Vec<Expr>) {
        let first = operands.get(1).filter(|first| first.as_string().is_some());
        if let Some(others) = first.and_then(|first| self.0.remove(&first.place.span().start)) {
            operands.splice(2..2, others);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A place in a text, both in bytes and as sqlparser counts it.
struct Cursor<'a> {
    text: &'a str,
    position: usize,
    location: Location,
}

impl Cursor<'_> {
    fn move_to(&mut self, position: usize) -> Location {
        let passed = &self.text[self.position..position];
        let (line_breaks, last_line) = match passed.rsplit_once('\n') {
            Some((above, last_line)) => (1 + above.matches('\n').count(), last_line),
            None => (0, passed),
        };
        let end = Location::new(1 + line_breaks as u64, 1 + last_line.chars().count() as u64);
        self.location = counted_from(self.location, end);
        self.position = position;
        self.location
    }

    fn tokens_up_to(&mut self, end: usize, dialect: &dyn Dialect) -> Option<Vec<TokenWithSpan>> {
        let piece = &self.text[self.position..end];
        let mut tokens = Tokenizer::new(dialect, piece).tokenize_with_location().ok()?;
        for TokenWithSpan { span, .. } in &mut tokens {
            span.start = counted_from(self.location, span.start);
            span.end = counted_from(self.location, span.end);
        }
        self.move_to(end);
        Some(tokens)
    }
}

/// The place in the whole text of one in a piece that starts at `origin`.
fn counted_from(origin: Location, in_piece: Location) -> Location {
    match in_piece.line {
        1 => Location::new(origin.line, origin.column + in_piece.column - 1),
        line => Location::new(origin.line + line - 1, in_piece.column),
    }
}
