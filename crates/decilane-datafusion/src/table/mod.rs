//! Our files as DataFusion's tables.

mod fuse;
pub(crate) mod objections;
mod reading;
mod translate;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Column, internal_datafusion_err};
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::Expr;
use decilane_arrow::internal::data_type_of;
use decilane_dtype::{Note, Result};
use decilane_io::internal::TypedTable;
use decilane_io::{ScanOptions, TableReader};
pub(crate) use fuse::FuseIntoScan;

use self::reading::{Reading, Selection};
use self::translate::{Translated, Translator};
use crate::errors::external;
use crate::text::quoted;

/// A file, a folder or a pattern of CSV, JSON lines, Parquet, Arrow or Vortex, as a table.
///
/// Its types are settled when it is opened, which reads CSV and JSON once. Text in those that is plainly
/// dates, or numbers with units, has that type. A query reads only its own columns, and skips the
/// folders, row groups and chunks that its filter rules out. It is read on as many threads as the session
/// has target partitions.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use decilane_datafusion::{FileTable, install};
///
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("may.csv"), "paid;amount\n14.05.2026;1.200,50 EUR\n")?;
///
/// let context = SessionContext::new();
/// install(&context);
/// context.register_table("bank", std::sync::Arc::new(FileTable::open(folder.path())?))?;
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// let by_month = context.sql("select month(paid), sum(amount) from bank group by 1").await?;
/// assert_eq!(by_month.count().await?, 1);
/// # Ok::<(), datafusion::error::DataFusionError>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct FileTable {
    table: Arc<TypedTable>,
    schema: SchemaRef,
}

impl FileTable {
    /// Opens a table as [`TableReader::open`] does. Columns of a type that Decilane lacks are left out.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or a column's cells have two readings, as a lone `1,234` does.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::try_new(TableReader::open(path)?, &ScanOptions::new())
    }

    /// As [`open`](Self::open), with options for opening and for reading.
    pub fn try_new(reader: TableReader, options: &ScanOptions) -> Result<Self> {
        let table = TypedTable::try_new(reader, options)?;
        let fields = table.schema().fields().iter().map(|field| {
            // Two columns of one name could not be told apart.
            table.schema().index_of(field.name())?;
            let plain = Field::new(field.name(), data_type_of(field.dtype())?, true);
            Ok(objections::attached(plain, &table))
        });
        let schema = Schema::new(fields.collect::<Result<Vec<_>>>()?).into();
        Ok(Self { table: table.into(), schema })
    }

    /// Where the reading rests on a guess, and what settles it.
    pub fn notes(&self) -> Vec<Note> {
        self.table.notes().to_vec()
    }

    pub(crate) fn renamed(self, name_for: impl Fn(&str) -> String) -> Self {
        let fields = self.schema.fields().iter();
        let fields = fields.map(|field| field.as_ref().clone().with_name(name_for(field.name())));
        Self { schema: Schema::new(Vec::from_iter(fields)).into(), ..self }
    }

    fn column_at(&self, position: usize) -> Translated {
        let text = quoted(self.table.schema().fields()[position].name());
        Translated { text, data_type: self.schema.field(position).data_type().clone() }
    }

    /// A filter in our language, if it can be said in that.
    fn condition(&self, filter: &Expr) -> Option<String> {
        let column =
            |column: &Column| Some(self.column_at(self.schema.index_of(&column.name).ok()?));
        let text = Translator { column: &column }.translate(filter)?.text;
        let test = Selection { filters: vec![text.clone()], ..Selection::default() };
        test.query().and_then(|query| query.plan(self.table.schema())).ok().map(|_| text)
    }
}

impl fmt::Debug for FileTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileTable").field("schema", self.table.schema()).finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Outcome<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.condition(filter) {
            Some(_) => TableProviderFilterPushDown::Exact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Outcome<Arc<dyn ExecutionPlan>> {
        let positions =
            projection.map_or_else(|| Vec::from_iter(0..self.schema.fields().len()), Vec::from);
        let filters = filters.iter().map(|filter| {
            self.condition(filter)
                .ok_or_else(|| internal_datafusion_err!("`{filter}` was not taken"))
        });
        let mut selection =
            Selection { filters: filters.collect::<Outcome<_>>()?, ..Selection::default() };
        for &position in &positions {
            selection
                .add_output(&self.column_at(position).text, self.schema.field(position).name());
        }
        let schema = self.schema.project(&positions)?.into();
        Ok(Reading::try_new(self.clone(), selection, schema).map_err(external)?.into_plan())
    }
}
