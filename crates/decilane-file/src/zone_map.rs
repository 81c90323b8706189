//! The range of a column's values in each zone of rows: its stored description, and reading it.
//!
//! A zone map is only a claim. It decides which rows are skipped, and never how values are computed.

use std::ops::Range;

use decilane_array::internal::ValueRange;
use decilane_dtype::{DType, Nullability, PType, Result, Scalar, bail};
use decilane_serde::internal::WireType;
use prost::Message;

use crate::column::{Held, Place, Reader};
use crate::layout::{CHUNKED, Layout, STATS, STRUCT, ZONED};

pub(crate) const ZONE_LEN: usize = 8192;

/// The most bytes of a bound on text.
pub(crate) const MAX_TEXT_BOUND: usize = 64;

/// The zones that are decoded at once.
const WINDOW: u64 = 1024;

const VERSION: u8 = 1;
const MAX: &str = "vortex.max";
const MIN: &str = "vortex.min";
const BOUNDED_MAX: &str = "vortex.bounded_max";
const BOUNDED_MIN: &str = "vortex.bounded_min";
const NULL_COUNT: &str = "vortex.null_count";
const NAN_COUNT: &str = "vortex.nan_count";
const IGNORE_NAN: [u8; 2] = [8, 1];

/// The statistics of the older layout, by their bits.
const MAX_BIT: u16 = 1 << 3;
const MIN_BIT: u16 = 1 << 4;
const NULL_COUNT_BIT: u16 = 1 << 6;
const NAN_COUNT_BIT: u16 = 1 << 8;

pub(crate) const COUNT: DType = DType::Primitive(PType::U64, Nullability::Nullable);
const FLAG: DType = DType::Bool(Nullability::NonNullable);

#[derive(Message)]
struct ZonedMetadata {
    #[prost(uint64, tag = "1")]
    zone_len: u64,
    #[prost(message, repeated, tag = "2")]
    aggregates: Vec<AggregateSpec>,
}

#[derive(Message)]
struct AggregateSpec {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(bytes, tag = "2")]
    options: Vec<u8>,
}

/// Whether zones of this type get a minimum and a maximum when they are written.
pub(crate) fn has_bounds(dtype: &DType) -> bool {
    !dtype.is_float() && !matches!(dtype, DType::Null | DType::UInt256(_) | DType::Binary(_))
}

/// The metadata for a table of maximum, minimum and null count, or of the last alone.
pub(crate) fn metadata(id: &str, dtype: &DType) -> Vec<u8> {
    if id == STATS {
        let bits = NULL_COUNT_BIT | if has_bounds(dtype) { MAX_BIT | MIN_BIT } else { 0 };
        return [&(ZONE_LEN as u32).to_le_bytes()[..], &bits.to_le_bytes()].concat();
    }
    let limit = (MAX_TEXT_BOUND as u64).to_le_bytes();
    let bounds: &[(_, &[u8])] = match dtype {
        DType::Utf8(_) => &[(BOUNDED_MAX, &limit), (BOUNDED_MIN, &limit)],
        _ if has_bounds(dtype) => &[(MAX, &IGNORE_NAN), (MIN, &IGNORE_NAN)],
        _ => &[],
    };
    let aggregates = bounds.iter().copied().chain([(NULL_COUNT, &[][..])]);
    let aggregates =
        aggregates.map(|(id, options)| AggregateSpec { id: id.into(), options: options.into() });
    let message = ZonedMetadata { zone_len: ZONE_LEN as u64, aggregates: aggregates.collect() };
    [vec![VERSION], message.encode_to_vec()].concat()
}

/// What a zone table holds. Its type is not stored, but follows from the layout's metadata.
#[derive(Default)]
struct Description {
    zone_len: u64,
    fields: Vec<WireType>,
    /// The paths of the minimum, the maximum, the null count, and a flag that voids the maximum.
    paths: [Option<Vec<usize>>; 4],
}

impl Description {
    /// `None` if it has a statistic that is not known here, since the fields then cannot be told.
    fn of(layout: &Layout, stored: &WireType) -> Option<Self> {
        let dtype = stored.to_dtype().ok()?;
        let bound = WireType::Struct(vec![(String::new(), stored.clone())], Nullability::Nullable)
            .field(&[0])
            .ok()?;
        let (is_text, mut table) = (matches!(dtype, DType::Utf8(_)), Self::default());
        if &*layout.id == STATS {
            let (&zone_len, bits) = layout.metadata.split_first_chunk()?;
            let bits = u16::from_le_bytes([*bits.first()?, bits.get(1).copied().unwrap_or(0)]);
            if bits & !(MAX_BIT | MIN_BIT | NULL_COUNT_BIT | NAN_COUNT_BIT) != 0 {
                return None;
            }
            table.zone_len = u32::from_le_bytes(zone_len).into();
            for (slot, _) in
                [(1, MAX_BIT), (0, MIN_BIT)].into_iter().filter(|(_, bit)| bits & bit != 0)
            {
                table.add(Some(slot), bound.clone());
                table.add(None, WireType::Array(FLAG));
            }
            (bits & NULL_COUNT_BIT != 0).then(|| table.add(Some(2), WireType::Array(COUNT)));
            (bits & NAN_COUNT_BIT != 0 && dtype.is_float())
                .then(|| table.add(None, WireType::Array(COUNT)));
            return Some(table);
        }
        let metadata = ZonedMetadata::decode(layout.metadata.strip_prefix(&[VERSION])?).ok()?;
        table.zone_len = metadata.zone_len;
        for aggregate in metadata.aggregates {
            match (&*aggregate.id, is_text) {
                (MIN, false) | (BOUNDED_MIN, true) => table.add(Some(0), bound.clone()),
                (MAX, false) => table.add(Some(1), bound.clone()),
                (BOUNDED_MAX, true) => {
                    let at = table.fields.len();
                    (table.paths[1], table.paths[3]) = (Some(vec![at, 0]), Some(vec![at, 1]));
                    table.add(
                        None,
                        unnamed(vec![bound.clone(), WireType::Array(FLAG)], Nullability::Nullable),
                    );
                }
                (NULL_COUNT, _) => table.add(Some(2), WireType::Array(COUNT)),
                (NAN_COUNT, _) if dtype.is_float() => table.add(None, WireType::Array(COUNT)),
                (NAN_COUNT, _) => {}
                _ => return None,
            }
        }
        Some(table)
    }

    fn add(&mut self, slot: Option<usize>, field: WireType) {
        if let Some(slot) = slot {
            self.paths[slot] = Some(vec![self.fields.len()]);
        }
        self.fields.push(field);
    }
}

fn unnamed(fields: Vec<WireType>, nullability: Nullability) -> WireType {
    WireType::Struct(fields.into_iter().map(|field| (String::new(), field)).collect(), nullability)
}

/// The ranges of one column, decoded a window of zones at a time.
pub(crate) struct ZoneReader {
    path: Vec<usize>,
    rows: Range<u64>,
    zone_len: u64,
    ranges: Vec<ValueRange>,
    /// Where the search for a zone map last went.
    held: Held,
}

impl ZoneReader {
    pub(crate) fn new(path: Vec<usize>) -> Self {
        Self { path, rows: 0..0, zone_len: 1, ranges: Vec::new(), held: Held::default() }
    }

    /// The range of the zone that has `row`, and where that zone ends.
    pub(crate) fn range_at(&mut self, reader: &Reader, row: u64) -> (ValueRange, u64) {
        if !self.rows.contains(&row) && self.load(reader, row).is_err() {
            // Damage that matters shows when the rows themselves are read.
            (self.rows, self.zone_len, self.ranges) = (row..u64::MAX, u64::MAX, Vec::new());
        }
        let zone = (row - self.rows.start) / self.zone_len;
        let end = self.rows.start.saturating_add((zone + 1).saturating_mul(self.zone_len));
        (self.ranges.get(zone as usize).cloned().unwrap_or_default(), end.min(self.rows.end))
    }

    fn load(&mut self, reader: &Reader, row: u64) -> Result<()> {
        let file = reader.file.clone();
        let (mut layout, mut stored, mut path) =
            (file.layout(), file.stored_type(), &self.path[..]);
        let (mut start, mut held) = (0, &mut self.held);
        loop {
            match &*layout.id {
                CHUNKED => {
                    let (chunk, offset) = held.seek(layout, row - start)?;
                    (layout, start, held) = (chunk, start + offset, held.child(0));
                }
                // The nulls of a struct are not counted in the zones of its fields.
                STRUCT if !path.is_empty() && layout.field(stored, path[0])?.2.is_none() => {
                    (layout, stored, _) = layout.field(stored, path[0])?;
                    path = &path[1..];
                }
                _ => break,
            }
        }
        let end = start.saturating_add(layout.row_count);
        if end <= row {
            bail!(InvalidData, "a column has fewer rows than its table");
        }
        (self.rows, self.zone_len, self.ranges) = (row..end, u64::MAX, Vec::new());
        let is_zoned = [ZONED, STATS].contains(&&*layout.id) && path.is_empty();
        let description = is_zoned.then(|| Description::of(layout, stored)).flatten();
        let Some(Description { zone_len: zone_len @ 1.., fields, paths }) = description else {
            return Ok(());
        };
        let (table, first) = (&layout.two_children()?[1], (row - start) / zone_len);
        if table.row_count != layout.row_count.div_ceil(zone_len) {
            return Ok(());
        }
        let (zones, stored) = (
            first..table.row_count.min(first.saturating_add(WINDOW)),
            &unnamed(fields, Nullability::NonNullable),
        );
        let mut columns = Vec::new();
        for path in &paths {
            let read = |path| {
                reader.read_all(
                    Place { layout: table, stored, path },
                    zones.clone(),
                    &mut Held::default(),
                )
            };
            columns.push(
                path.as_deref()
                    .map(read)
                    .transpose()?
                    .map(|array| array.to_scalars())
                    .transpose()?,
            );
        }
        let edge = |zone: u64| zone.saturating_mul(zone_len).min(layout.row_count);
        let ranges = zones.clone().enumerate().map(|(index, zone)| {
            let [least, greatest, nulls, is_void] =
                [0, 1, 2, 3].map(|slot| columns[slot].as_ref().map(|all| all[index].clone()));
            let greatest =
                greatest.filter(|_| is_void.as_ref().and_then(Scalar::as_bool) != Some(true));
            let range = ValueRange::default().bounds(least, greatest);
            match nulls.as_ref().and_then(Scalar::as_integer) {
                Some(nulls) => range.nulls(nulls.to_words()[0], edge(zone + 1) - edge(zone)),
                None => range,
            }
        });
        self.ranges = ranges.collect();
        (self.rows, self.zone_len) =
            (start + edge(zones.start)..start.saturating_add(edge(zones.end)), zone_len);
        Ok(())
    }
}
