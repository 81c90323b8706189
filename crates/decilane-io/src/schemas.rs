//! The schema of a table that lies in several files.

use decilane_array::{Field, Schema};
use decilane_dtype::{
    DType, DecimalDType, MAX_PRECISION, Nullability, Result, bail, least_supertype,
};
use decilane_expr::internal::{original_of, twin_of};

/// The columns of `earlier`, in types that also hold the values of `next`. Both must have the same
/// columns, in any order and letter case. [`Scan::conform`](crate::Scan::conform) then gives each
/// file's rows that schema.
///
/// ```
/// use decilane_io::{ScanOptions, TableReader, common_schema};
///
/// let scan = |text: &'static str| TableReader::from_csv(text.as_bytes())?.scan(&ScanOptions::new());
/// let (may, june) = (scan("price\n3.5\n")?, scan("Price\n0.125\n")?);
/// let both = common_schema(may.schema(), june.schema())?;
/// assert_eq!(may.conform(&both)?.schema().fields()[0].dtype().to_string(), "decimal(4,3)");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn common_schema(earlier: &Schema, next: &Schema) -> Result<Schema> {
    let mut fields = Vec::new();
    let mut twins = Vec::new();
    for field in originals(earlier) {
        let other = &next.fields()[next.index_of(field.name())?];
        let common = |a, b| common_type(a, b).map_err(|error| error.in_column(field.name()));
        let dtype = common(field.dtype(), other.dtype())?;
        let has_twin = twin_type(earlier, field).or(twin_type(next, other)).is_some();
        if let (true, Some(a), Some(b)) =
            (has_twin, numeric_type(earlier, field), numeric_type(next, other))
        {
            twins.push(Field::new(twin_of(field.name()), common(a, b)?));
        }
        fields.push(Field::new(field.name(), dtype));
    }
    if let Some(extra) = originals(next).find(|field| earlier.index_of(field.name()).is_err()) {
        bail!(InvalidArgument, "the files before this one have no column `{}`", extra.name());
    }
    Ok(fields.into_iter().chain(twins).collect())
}

fn originals(schema: &Schema) -> impl Iterator<Item = &Field> {
    schema.fields().iter().filter(|field| original_of(field.name()).is_none())
}

fn twin_type<'a>(schema: &'a Schema, field: &Field) -> Option<&'a DType> {
    // Twins come last.
    let mut twins = schema
        .fields()
        .iter()
        .rev()
        .map_while(|twin| Some((original_of(twin.name())?, twin.dtype())));
    twins.find(|&(original, _)| original == field.name()).map(|(_, dtype)| dtype)
}

/// The type in which a file has a column as numbers, if it does.
fn numeric_type<'a>(schema: &'a Schema, field: &'a Field) -> Option<&'a DType> {
    let own = Some(field.dtype())
        .filter(|dtype| **dtype == DType::Null || dtype.as_exact_number().is_some());
    twin_type(schema, field).or(own)
}

/// Where no type holds all that both could, the widest holds what a single file of them all could.
fn common_type(a: &DType, b: &DType) -> Result<DType> {
    Ok(match (least_supertype(a, b), a.as_exact_number().zip(b.as_exact_number())) {
        (Some(common), _) => common,
        (_, Some((a, b))) => DType::Decimal(
            DecimalDType::try_new(MAX_PRECISION, a.scale().max(b.scale()))?,
            Nullability::Nullable,
        ),
        _ if [a, b].iter().any(|dtype| matches!(dtype, DType::Utf8(_))) => {
            DType::Utf8(Nullability::Nullable)
        }
        _ => bail!(
            InvalidType,
            "this file has {b}, and those before it have {a}; declare one type in `types`"
        ),
    })
}
