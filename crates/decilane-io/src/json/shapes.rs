//! The keys of all objects, and what kinds of value each has.

use std::collections::HashMap;

use decilane_dtype::internal::DecimalText;
use decilane_dtype::{DType, Nullability, Result, bail, error};

use super::lines::{Chunk, Entry};
use crate::inference::Digits;

/// Each is a column, which has a cell in every row.
const MAX_KEYS: usize = 20_000;

/// What the values of one key are.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub(super) numbers: Option<Digits>,
    has_strings: bool,
    has_bools: bool,
    pub(super) is_nested: bool,
}

impl Shape {
    fn of(value: &str) -> Result<Self> {
        let mut shape = Self::default();
        match value.as_bytes()[0] {
            b'n' => {}
            b'"' => shape.has_strings = true,
            b't' | b'f' => shape.has_bools = true,
            b'{' | b'[' => shape.is_nested = true,
            _ => {
                let number = DecimalText::parse(value)
                    .map_err(|cause| error!(Parse, "has a bad number: {}", cause.message()))?;
                shape.numbers = Some(Digits::of(&number, value));
            }
        }
        Ok(shape)
    }

    fn add(&mut self, other: Self) {
        if let Some(digits) = other.numbers {
            self.numbers.get_or_insert_default().add(digits);
        }
        self.has_strings |= other.has_strings;
        self.has_bools |= other.has_bools;
        self.is_nested |= other.is_nested;
    }

    /// Strings are, and so is any mixture.
    pub(super) fn is_text(self) -> bool {
        self.has_strings || self.is_nested || (self.has_bools && self.numbers.is_some())
    }

    /// That of a column that is no text.
    pub(super) fn dtype(self) -> Result<DType> {
        match self.numbers {
            Some(digits) => digits.dtype(),
            None if self.has_bools => Ok(DType::Bool(Nullability::Nullable)),
            None => Ok(DType::Null),
        }
    }
}

/// Some keys, in the order in which they first came.
#[derive(Clone, Default)]
pub(super) struct Keys {
    pub(super) names: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Keys {
    /// Objects tend to have their keys in one order, so the `likely` position saves a search.
    #[inline]
    pub(super) fn position_of(&self, key: &str, likely: usize) -> Option<usize> {
        match self.names.get(likely) {
            Some(name) if name == key => Some(likely),
            _ => self.positions.get(key).copied(),
        }
    }
}

#[derive(Default)]
pub(super) struct Shapes {
    pub(super) keys: Keys,
    /// One for each key.
    pub(super) each: Vec<Shape>,
}

impl Shapes {
    pub(super) fn of(chunk: &Chunk) -> Result<Self> {
        let mut shapes = Self::default();
        let mut latest_rows = Vec::new();
        let mut row = 0;
        chunk.for_each_object(|entries| {
            row += 1;
            for (index, Entry { key, value }) in entries.iter().enumerate() {
                let position = shapes.add(key, index, Shape::of(value)?)?;
                latest_rows.resize(shapes.each.len(), 0);
                if std::mem::replace(&mut latest_rows[position], row) == row {
                    bail!(InvalidData, "has the key `{key:.100}` twice");
                }
            }
            Ok(())
        })?;
        Ok(shapes)
    }

    /// Returns the position of the key.
    pub(super) fn add(&mut self, key: &str, likely: usize, shape: Shape) -> Result<usize> {
        let position = self.keys.position_of(key, likely).unwrap_or(self.each.len());
        if position == MAX_KEYS {
            bail!(InvalidData, "brings the keys to over the limit of {MAX_KEYS}");
        } else if position == self.each.len() {
            self.keys.names.push(key.to_owned());
            self.keys.positions.insert(key.to_owned(), position);
            self.each.push(Shape::default());
        }
        self.each[position].add(shape);
        Ok(position)
    }
}
