//! Named columns.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{DType, Error, Result, bail, error};

use crate::array_ref::check_same_len;
use crate::{ArrayRef, Bitmap, Indices};

/// The most column names that an error lists.
const LISTED_NAMES: usize = 20;

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    dtype: DType,
}

impl Field {
    /// Names a type.
    pub fn new(name: impl Into<String>, dtype: DType) -> Self {
        Self { name: name.into(), dtype }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }
}

/// The columns of a table.
#[derive(Clone, Default)]
pub struct Schema(Arc<Columns>);

#[derive(Default)]
struct Columns {
    fields: Vec<Field>,
    /// By the exact name, and `None` if it is repeated. A search for each of many columns would
    /// be quadratic.
    positions: OnceLock<HashMap<String, Option<usize>>>,
}

impl Schema {
    /// The columns, in order.
    pub fn fields(&self) -> &[Field] {
        &self.0.fields
    }

    /// The position of a column, by [`find_column`].
    pub fn index_of(&self, name: &str) -> Result<usize> {
        let positions = self.0.positions.get_or_init(|| {
            let mut positions = HashMap::new();
            for (position, field) in self.fields().iter().enumerate() {
                let entry = positions.entry(field.name.clone());
                entry.and_modify(|earlier| *earlier = None).or_insert(Some(position));
            }
            positions
        });
        match positions.get(name) {
            Some(&Some(position)) => Ok(position),
            _ => find_column(&Vec::from_iter(self.fields().iter().map(Field::name)), name),
        }
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(Arc::new(Columns { fields: Vec::from_iter(fields), positions: OnceLock::new() }))
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.fields() == other.fields()
    }
}

impl Eq for Schema {}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Schema").field(&self.fields()).finish()
    }
}

/// The position of the one column called `name` or, if there is none, of the one that differs
/// from it only in letter case. The error for a missing column suggests a near one.
pub fn find_column(names: &[impl AsRef<str>], name: &str) -> Result<usize> {
    let names = || names.iter().map(AsRef::as_ref);
    let folded = name.to_lowercase();
    let tests: [&dyn Fn(&str) -> bool; 2] =
        [&|other| other == name, &|other| other.to_lowercase() == folded];
    for test in tests {
        let mut matches = names().enumerate().filter(|(_, other)| test(other));
        match (matches.next(), matches.next()) {
            (Some((index, _)), None) => return Ok(index),
            (Some(_), Some(_)) => {
                bail!(
                    InvalidArgument,
                    "more than one column is called `{name}`; rename one in the input"
                )
            }
            _ => {}
        }
    }
    let error = error!(InvalidArgument, "there is no column `{name}`");
    let scored = names().map(|other| (strsim::jaro_winkler(&folded, &other.to_lowercase()), other));
    Err(match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.8.., nearest)) => error.with_hint(format_args!("did you mean `{nearest}`?")),
        Some(_) => {
            let listed = Vec::from_iter(names().take(LISTED_NAMES).map(|name| format!("`{name}`")));
            let more = if names().count() > LISTED_NAMES { " and more" } else { "" };
            error.with_hint(format_args!("the columns are {}{more}", listed.join(", ")))
        }
        None => error,
    })
}

/// Some rows of a table.
#[derive(Clone, Debug)]
pub struct Batch {
    schema: Schema,
    columns: Vec<ArrayRef>,
    len: usize,
    first_row: Option<u64>,
    /// In a table of several files, the one from whose start `first_row` counts.
    file: Option<Arc<str>>,
}

impl Batch {
    /// Makes a batch of `len` rows. Each column has its field's type, but need not be nullable.
    pub fn try_new(schema: Schema, columns: Vec<ArrayRef>, len: usize) -> Result<Self> {
        if schema.fields().len() != columns.len() {
            bail!(
                InvalidArgument,
                "the schema has {} columns, not {}",
                schema.fields().len(),
                columns.len()
            );
        }
        for (field, column) in schema.fields().iter().zip(&columns) {
            check_same_len(len, column.len()).map_err(|error| error.in_column(field.name()))?;
            let (dtype, expected) = (column.dtype(), field.dtype());
            if dtype.with_nullability(dtype.nullability() | expected.nullability()) != *expected {
                return Err(error!(InvalidType, "expected {expected:#}, found {dtype:#}")
                    .in_column(field.name()));
            }
        }
        Ok(Self { schema, columns, len, first_row: None, file: None })
    }

    /// Records where in its table the batch starts, for a reader that skips rows.
    #[must_use]
    pub fn starting_at(self, row: u64) -> Self {
        Self { first_row: Some(row), ..self }
    }

    /// Where in its table the batch starts, if that is recorded. Errors count rows from there, and
    /// otherwise from the end of the batch before.
    pub fn first_row(&self) -> Option<u64> {
        self.first_row
    }

    /// Makes a batch of named, equally long arrays.
    pub fn from_columns<S: Into<String>>(
        columns: impl IntoIterator<Item = (S, ArrayRef)>,
    ) -> Result<Self> {
        let named = columns
            .into_iter()
            .map(|(name, column)| (Field::new(name, column.dtype().clone()), column));
        let (fields, columns): (Vec<_>, Vec<_>) = named.unzip();
        let len = columns.first().map_or(0, ArrayRef::len);
        Self::try_new(Schema::from_iter(fields), columns, len)
    }

    /// The names and types.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The arrays, in the schema's order.
    pub fn columns(&self) -> &[ArrayRef] {
        &self.columns
    }

    /// The array of a column, by [`find_column`].
    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        Ok(&self.columns[self.schema.index_of(name)?])
    }

    /// A range of rows.
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if rows.start > rows.end || rows.end > self.len {
            bail!(InvalidArgument, "rows {rows:?} are out of bounds for {} rows", self.len);
        }
        let columns = self.columns.iter().map(|column| column.slice(rows.clone()));
        let first_row = self.first_row.map(|row| row.saturating_add(rows.start as u64));
        Ok(Self {
            schema: self.schema.clone(),
            columns: columns.collect::<Result<_>>()?,
            len: rows.len(),
            first_row,
            file: self.file.clone(),
        })
    }

    /// The columns at some positions. Panics if one is out of bounds.
    #[must_use]
    pub fn project(&self, positions: &[usize]) -> Self {
        let fields = positions.iter().map(|&position| self.schema.fields()[position].clone());
        let columns = positions.iter().map(|&position| self.columns[position].clone());
        let file = self.file.clone();
        Self { schema: fields.collect(), columns: columns.collect(), file, ..*self }
    }

    /// The rows whose bit is set.
    pub fn filter(&self, keep: &Bitmap) -> Result<Self> {
        check_same_len(self.len, keep.len())?;
        let rows = Indices::from_mask(keep);
        let columns = self.columns.iter().map(|column| column.take_checked(&rows));
        Self::try_new(self.schema.clone(), columns.collect::<Result<_>>()?, rows.rows().len())
    }

    /// The size of the columns' buffers in bytes.
    pub fn nbytes(&self) -> usize {
        self.columns.iter().map(ArrayRef::nbytes).sum()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

#[easy_ext::ext(BatchOrigin)]
#[doc(hidden)]
pub impl Batch {
    /// Records which of its table's files the batch is from.
    fn with_file(self, file: Option<Arc<str>>) -> Batch {
        Self { file, ..self }
    }

    fn file(&self) -> Option<Arc<str>> {
        self.file.clone()
    }

    /// Names the batch's file in an error.
    fn blame(&self, error: Error) -> Error {
        self.file.iter().fold(error, |error, file| error.in_file(file))
    }
}
