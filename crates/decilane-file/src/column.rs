//! Reading a column along its way through the layout.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use decilane_array::internal::DictArrayInternals;
use decilane_array::internal::UInt256Parts;
use decilane_array::{Array, ArrayRef, BoolArray, ChunkedArray, DictArray, PrimitiveArray};
use decilane_dtype::{DType, Nullability, Result, bail, error};
use decilane_serde::ArrayNode;
use decilane_serde::internal::uint256_struct;
use decilane_serde::internal::{SessionInternals, WireType, ptype_from_code};
use prost::Message;

use crate::VortexFile;
use crate::layout::{CHUNKED, DICT, FLAT, Layout, STATS, STRUCT, ZONED};

/// A dictionary is decoded whole, so it may have this many values, or else one for each of its bits.
const FREE_DICTIONARY_LEN: u64 = 1 << 17;

#[derive(Message)]
struct DictMetadata {
    #[prost(uint32, tag = "1")]
    codes_ptype: u32,
    #[prost(bool, optional, tag = "2")]
    codes_are_nullable: Option<bool>,
}

/// Where a column's values are: in a layout that holds `stored`, at the end of `path` within it.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) stored: &'a WireType,
    pub(crate) path: &'a [usize],
}

/// What a column has decoded for the rows last read. Its shape follows the layout's.
#[derive(Default)]
pub(crate) struct Held {
    /// A flat layout's array, or a dictionary with no rows.
    array: Option<ArrayRef>,
    /// The position of a chunked layout's current child, and that child's first row.
    chunk: (usize, u64),
    children: Vec<Held>,
}

/// Reads columns of one file.
pub(crate) struct Reader {
    pub(crate) file: VortexFile,
    /// Several columns may be fields of one stored struct.
    last_struct: Mutex<Option<(u32, Arc<ArrayNode>)>>,
}

impl Held {
    pub(crate) fn child(&mut self, index: usize) -> &mut Self {
        self.children.resize_with(self.children.len().max(index + 1), Self::default);
        &mut self.children[index]
    }

    /// Moves to the chunk that has `row`, and returns it with its first row.
    pub(crate) fn seek<'a>(&mut self, layout: &'a Layout, row: u64) -> Result<(&'a Layout, u64)> {
        let uneven = || error!(InvalidData, "the chunks of a layout do not add up to its rows");
        if self.children.is_empty() || row < self.chunk.1 {
            let total = layout
                .children
                .iter()
                .try_fold(0u64, |sum, chunk| sum.checked_add(chunk.row_count));
            total.filter(|&total| total == layout.row_count).ok_or_else(uneven)?;
            *self = Self { children: vec![Self::default()], ..Self::default() };
        }
        loop {
            let (index, start) = self.chunk;
            let chunk = layout.children.get(index).ok_or_else(uneven)?;
            if row - start < chunk.row_count {
                return Ok((chunk, start));
            }
            (self.chunk, self.children[0]) =
                ((index + 1, start + chunk.row_count), Self::default());
        }
    }
}

impl<'a> Place<'a> {
    /// A child that holds the same rows, or an error if it claims others.
    fn alongside(
        self,
        layout: &'a Layout,
        stored: &'a WireType,
        path: &'a [usize],
    ) -> Result<Self> {
        if layout.row_count != self.layout.row_count {
            bail!(InvalidData, "a `{}` layout has a child of another length", self.layout.id);
        }
        Ok(Self { layout, stored, path })
    }
}

impl Reader {
    pub(crate) fn new(file: VortexFile) -> Self {
        Self { file, last_struct: Mutex::default() }
    }

    /// Reads the start of some rows: at least one, and no further than the end of its chunk.
    pub(crate) fn read(
        &self,
        place: Place<'_>,
        rows: Range<u64>,
        held: &mut Held,
    ) -> Result<ArrayRef> {
        let Place { layout, stored, path } = place;
        match &*layout.id {
            FLAT => {
                let array = match &held.array {
                    Some(array) => array,
                    None => held.array.insert(self.decode(place)?),
                };
                array.slice(rows.start as usize..rows.end.min(layout.row_count) as usize)
            }
            CHUNKED => {
                let (layout, start) = held.seek(layout, rows.start)?;
                let rows = rows.start - start..layout.row_count.min(rows.end - start);
                let piece = self.read(Place { layout, ..place }, rows, held.child(0));
                piece.map_err(|error| error.offset_row(start))
            }
            ZONED | STATS => {
                self.read(place.alongside(&layout.two_children()?[0], stored, path)?, rows, held)
            }
            STRUCT if !path.is_empty() => {
                let (field, stored, validity) = layout.field(stored, path[0])?;
                let values = self.read(
                    place.alongside(field, stored, &path[1..])?,
                    rows.clone(),
                    held.child(0),
                )?;
                let Some(validity) = validity else {
                    return Ok(values);
                };
                let bools = &WireType::Array(DType::Bool(Nullability::NonNullable));
                let rows = rows.start..rows.start + values.len() as u64;
                let is_valid =
                    self.read(place.alongside(validity, bools, &[])?, rows, held.child(1))?;
                values.slice(0..is_valid.len())?.mask(is_valid.execute::<BoolArray>()?.bits())
            }
            STRUCT => self.read_parts(place, rows, held),
            DICT if path.is_empty() => self.read_dictionary(place, rows, held),
            other => bail!(InvalidData, "a column cannot be read from the layout `{other}`"),
        }
    }

    /// Reads all of some rows.
    pub(crate) fn read_all(
        &self,
        place: Place<'_>,
        mut rows: Range<u64>,
        held: &mut Held,
    ) -> Result<ArrayRef> {
        let mut pieces = Vec::new();
        while !rows.is_empty() {
            let piece = self.read(place, rows.clone(), held)?;
            rows.start += piece.len() as u64;
            pieces.push(piece);
        }
        match <[_; 1]>::try_from(pieces) {
            Ok([only]) => Ok(only),
            Err(pieces) => {
                ChunkedArray::try_new(place.stored.field(place.path)?.to_dtype()?, pieces)
                    .map(Array::into_array)
            }
        }
    }

    fn decode(&self, Place { layout, stored, path }: Place<'_>) -> Result<ArrayRef> {
        let (&[segment], Ok(len)) = (&layout.segments[..], usize::try_from(layout.row_count))
        else {
            bail!(InvalidData, "a flat layout must have one segment");
        };
        let node = if path.is_empty() {
            self.file.read_node(segment)?.into()
        } else {
            let mut last = self.last_struct.lock().unwrap_or_else(PoisonError::into_inner);
            match &*last {
                Some((known, node)) if *known == segment => node.clone(),
                _ => last.insert((segment, self.file.read_node(segment)?.into())).1.clone(),
            }
        };
        self.file.session().deserialize_field(&node, stored, path, len)
    }

    /// Vortex gives each part of a `uint256` a layout of its own.
    fn read_parts(
        &self,
        place: Place<'_>,
        mut rows: Range<u64>,
        held: &mut Held,
    ) -> Result<ArrayRef> {
        let WireType::Array(DType::UInt256(nullability)) = *place.stored else {
            bail!(InvalidData, "a column cannot be read from the layout `{STRUCT}`");
        };
        let (stored, mut parts) = (&uint256_struct(nullability), Vec::<ArrayRef>::new());
        for index in 0..4 {
            let place = Place { stored, path: &[index], ..place };
            parts.push(match index {
                0 => self.read(place, rows.clone(), held.child(index))?,
                _ => self.read_all(place, rows.clone(), held.child(index))?,
            });
            rows.end = rows.start + parts[0].len() as u64;
        }
        let validity = parts[0].validity()?;
        UInt256Parts::try_new(parts, validity).map(Array::into_array)
    }

    fn read_dictionary(
        &self,
        place: Place<'_>,
        rows: Range<u64>,
        held: &mut Held,
    ) -> Result<ArrayRef> {
        let [values, codes] = place.layout.two_children()?;
        let DictMetadata { codes_ptype, codes_are_nullable } =
            DictMetadata::decode(&place.layout.metadata[..])
                .map_err(|cause| error!(InvalidData, "a dictionary layout is damaged: {cause}"))?;
        let nullability =
            codes_are_nullable.map_or(place.stored.to_dtype()?.nullability(), Into::into);
        let codes_type =
            &WireType::Array(DType::Primitive(ptype_from_code(codes_ptype)?, nullability));
        let codes =
            self.read(place.alongside(codes, codes_type, &[])?, rows.clone(), held.child(0))?;
        if held.array.is_none() {
            if values.row_count > FREE_DICTIONARY_LEN.max(8 * self.file.size_of(values)) {
                bail!(InvalidData, "a dictionary claims a size beyond the limit for its bytes");
            }
            let all = self.read_all(
                Place { layout: values, ..place },
                0..values.row_count,
                &mut Held::default(),
            );
            let no_codes = PrimitiveArray::from(Vec::<u8>::new()).into_array();
            held.array = Some(
                DictArray::try_new(no_codes, all.map_err(|error| error.without_row())?)?.into(),
            );
        }
        let dictionary =
            held.array.as_ref().and_then(ArrayRef::downcast::<DictArray>).expect("held above");
        dictionary.with_other_codes(codes).map(Into::into).map_err(|cause| {
            error!(InvalidData, "a dictionary layout is damaged: {}", cause.message())
        })
    }
}
