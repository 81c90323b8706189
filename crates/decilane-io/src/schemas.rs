//! The schema of a table that lies in several files.

use std::collections::HashMap;

use decilane_array::{Field, Schema};
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{
    DType, DecimalDType, MAX_PRECISION, Nullability, Result, bail, least_supertype,
};
use decilane_expr::internal::{Twin, original_of};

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
    let (earlier_twins, next_twins) = (twins_of(earlier), twins_of(next));
    for field in originals(earlier) {
        let other = &next.fields()[next.index_of(field.name())?];
        let common = |a, b| common_type(a, b).map_err(|error| error.in_column(field.name()));
        let dtype = common(field.dtype(), other.dtype())?;
        let own_twins = [earlier_twins.get(field.name()), next_twins.get(other.name())];
        if let Some(twin) = own_twins.into_iter().flatten().find_map(|twin| Twin::of(twin.name()))
            && let Some(a) = type_as(&twin, field, own_twins[0].copied())
            && let Some(b) = type_as(&twin, other, own_twins[1].copied())
        {
            let timestamps = [a, b].into_iter().find(|dtype| matches!(dtype, DType::Timestamp(..)));
            let dtype = timestamps.map_or_else(|| common(a, b), |dtype| Ok(dtype.clone()))?;
            twins.push(Field::new(twin.name_for(field.name()), dtype));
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

/// By the names of their originals.
fn twins_of(schema: &Schema) -> HashMap<&str, &Field> {
    schema.fields().iter().filter_map(|twin| Some((original_of(twin.name())?, twin))).collect()
}

/// The type in which a file has a column as what a `twin` holds, if it does.
fn type_as<'a>(twin: &Twin, field: &'a Field, own_twin: Option<&'a Field>) -> Option<&'a DType> {
    let dtype = own_twin.unwrap_or(field).dtype();
    let is_such = match twin {
        Twin::Numbers => dtype.is_exact_number(),
        _ => dtype.is_temporal(),
    };
    (is_such || *dtype == DType::Null).then_some(dtype)
}

/// Where no type holds all that both could, the widest holds what a single file of them all could.
fn common_type(a: &DType, b: &DType) -> Result<DType> {
    Ok(match (least_supertype(a, b), a.as_exact_number().zip(b.as_exact_number())) {
        (Some(common), _) => common,
        (_, Some((a, b))) => DType::Decimal(
            DecimalDType::try_new(MAX_PRECISION, a.scale().max(b.scale()))?,
            Nullability::Nullable,
        ),
        _ if a.is_whole() && b.is_whole() => DType::UInt256(Nullability::Nullable),
        _ if [a, b].iter().any(|dtype| matches!(dtype, DType::Utf8(_))) => {
            DType::Utf8(Nullability::Nullable)
        }
        _ => bail!(
            InvalidType,
            "this file has {b}, and those before it have {a}; declare one type with `--type` (`types` in a program)"
        ),
    })
}
