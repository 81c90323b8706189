//! Where in its text a part of an expression stands, and the mark under it.

use std::ops::Range;
use std::sync::Arc;

use decilane_dtype::Error;
use decilane_dtype::internal::ErrorInternals;
use sqlparser::tokenizer::{Location, Span};
use unicode_width::UnicodeWidthStr;

/// The most characters that are shown on each side of the mark, and above it.
const SHOWN_CHARS: usize = 60;

/// By default, nowhere.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place(Option<(Arc<str>, Span)>);

impl Place {
    /// An empty span is the end of the text.
    pub(crate) fn new(text: &Arc<str>, span: Span) -> Self {
        Self(Some((text.clone(), span)))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_ref().map_or(Span::empty(), |(_, span)| *span)
    }

    /// Shows this place in an error, unless it shows one already.
    #[cold]
    pub(crate) fn mark(&self, error: Error) -> Error {
        let (Some((text, span)), None) = (&self.0, error.excerpt()) else {
            return error;
        };
        let spaced = |character: char| if character.is_control() { ' ' } else { character };
        let characters = Vec::from_iter(text.chars().map(spaced));
        let marked = balanced(&characters, offset(text, span.start)..offset(text, span.end));
        let (start, end) = (marked.start, marked.end.min(marked.start + SHOWN_CHARS));
        let (from, to) =
            (start.saturating_sub(SHOWN_CHARS), characters.len().min(end + SHOWN_CHARS));
        let shown = |range: Range<usize>| String::from_iter(&characters[range]);
        let [before, after] =
            [from > 0, to < characters.len()].map(|is_cut| if is_cut { "…" } else { "" });
        let indent = " ".repeat(before.width() + shown(from..start).width());
        let mark = "^".repeat(shown(start..end).width().max(1));
        error.with_excerpt(format!("{before}{}{after}\n{indent}{mark}", shown(from..to)))
    }
}

/// In characters. sqlparser counts lines and columns from 1.
pub(crate) fn offset(text: &str, location: Location) -> usize {
    let len = text.chars().count();
    let Some(lines_above) = location.line.checked_sub(1) else {
        return len;
    };
    let above = text.split_inclusive('\n').take(lines_above as usize).flat_map(str::chars).count();
    len.min(above + location.column as usize - 1)
}

/// sqlparser's tree has no places for parentheses, so a range takes in the partners of its own.
fn balanced(characters: &[char], Range { mut start, mut end }: Range<usize>) -> Range<usize> {
    let step = |character: char| i32::from(character == '(') - i32::from(character == ')');
    let (mut depth, mut lowest) = (0, 0);
    for &character in &characters[start..end] {
        depth += step(character);
        lowest = lowest.min(depth);
    }
    if end - start > 1 {
        depth -= lowest;
        while lowest < 0 && start > 0 {
            start -= 1;
            lowest += step(characters[start]);
        }
        while depth > 0 && end < characters.len() {
            depth += step(characters[end]);
            end += 1;
        }
    }
    start..end
}
