//! From any decimal array on the host to one buffer on the device.

use std::sync::Arc;

use decilane_array::{ArrayRef, BitmapBuilder, ChunkedArray, DecimalArray, MaskedArray, Validity};
use decilane_byte_parts::DecimalByteParts;
use decilane_dtype::{DecimalType, PType, Result, bail};

use crate::decoders::decode;
use crate::driver::{Device, DeviceBuffer};
use crate::launch::{Assemble, Column, Convert, check_rows, items};
use crate::{DeviceDecimalArray, DeviceIntegers, Gpu};

/// Some rows on the device, as the columns of their words.
pub(crate) struct Piece {
    /// Least significant first. The last is signed.
    words: Vec<Column>,
    /// What the columns read.
    buffers: Vec<Arc<DeviceBuffer>>,
    len: usize,
    storage: DecimalType,
    /// The only buffer already holds the rows in that storage.
    is_assembled: bool,
}

impl Piece {
    pub(crate) fn assembled(buffer: Arc<DeviceBuffer>, storage: DecimalType) -> Self {
        let size = storage.byte_width();
        let ptype = PType::unsigned_for(u64::MAX >> (64 - 8 * size.min(8))).to_signed();
        let word = |offset| Column::new(buffer.address() + offset, size, ptype, 0);
        let words = (0..size as u64).step_by(8).map(word).collect();
        Self { words, len: buffer.len() / size, buffers: vec![buffer], storage, is_assembled: true }
    }

    /// The parts are equally long, most significant first.
    fn of_parts(parts: &[DeviceIntegers]) -> Self {
        // The kernels' safety must not rest on what a stranger's encoding calls its length.
        assert!(parts.iter().all(|part| part.len() == parts[0].len()));
        let bits = match parts {
            [only] => 8 * only.ptype().byte_width(),
            _ => 64 * parts.len(),
        };
        Self {
            words: parts.iter().rev().map(DeviceIntegers::column).collect(),
            buffers: parts.iter().map(|part| part.buffer().clone()).collect(),
            len: parts[0].len(),
            storage: DecimalType::for_bits(bits as u32 - 1),
            is_assembled: matches!(parts, [only] if only.is_plain()),
        }
    }

    fn write(&self, target: &DeviceBuffer, start: usize, storage: DecimalType) -> Result<()> {
        let (size, device) = (storage.byte_width(), target.device());
        assert!((start + self.len) * size <= target.len());
        let output = target.address() + (start * size) as u64;
        if storage < DecimalType::I128 {
            let (size, rows) = (size as u64, self.len as u64);
            let convert = Convert { input: self.words[0], output, size, rows, is_zigzag: 0 };
            // SAFETY: the piece holds its columns' buffers, and the target has room.
            return unsafe { device.launch(convert) };
        }
        let sign = self.words[self.words.len() - 1].sign();
        let words = std::array::from_fn(|word| *self.words.get(word).unwrap_or(&sign));
        let (units, is_256) = (items(self.len, size), (storage == DecimalType::I256).into());
        // SAFETY: as above. Rows of 16 or 32 bytes keep the output aligned for units.
        unsafe { device.launch(Assemble { words, output, units, is_256 }) }
    }
}

/// Joins pieces in a storage that holds their valid rows. One that is in it already is not copied.
pub(crate) fn join(
    device: &Arc<Device>,
    pieces: &[Piece],
    storage: DecimalType,
) -> Result<Arc<DeviceBuffer>> {
    if let [only] = pieces
        && only.is_assembled
        && only.storage == storage
    {
        return Ok(only.buffers[0].clone());
    }
    let len: usize = pieces.iter().map(|piece| piece.len).sum();
    let (joined, mut start) = (device.allocate(len * storage.byte_width())?, 0);
    for piece in pieces {
        piece.write(&joined, start, storage)?;
        start += piece.len;
    }
    Ok(Arc::new(joined))
}

pub(crate) fn upload(array: &ArrayRef, gpu: &Gpu) -> Result<DeviceDecimalArray> {
    let Some(dtype) = array.dtype().as_decimal() else {
        bail!(InvalidType, "the GPU computes on decimals, not {}; cast them", array.dtype());
    };
    check_rows(array.len())?;
    let mut pieces = Vec::new();
    upload_pieces(array, gpu, &mut pieces)?;
    let widest = pieces.iter().map(|piece| piece.storage).max();
    let storage = widest.unwrap_or(dtype.smallest_decimal_value_type());
    let values = join(gpu.device(), &pieces, storage)?;
    let validity = upload_validity(array.validity()?, values.len() / storage.byte_width(), gpu)?;
    Ok(DeviceDecimalArray {
        dtype,
        nullability: array.dtype().nullability(),
        storage,
        values,
        validity,
    })
}

fn upload_pieces(array: &ArrayRef, gpu: &Gpu, pieces: &mut Vec<Piece>) -> Result<()> {
    if let Some(chunked) = array.downcast::<ChunkedArray>() {
        return chunked.each_chunk(|chunk, _| upload_pieces(chunk, gpu, pieces)).map(drop);
    }
    if let Some(masked) = array.downcast::<MaskedArray>() {
        return upload_pieces(masked.child(), gpu, pieces);
    }
    pieces.push(if let Some(array) = array.downcast::<DecimalByteParts>() {
        let parts = [array.msp()].into_iter().chain(array.lower_parts());
        Piece::of_parts(&parts.map(|part| decode(part, gpu)).collect::<Result<Vec<_>>>()?)
    } else if let Some(scalar) = array.as_constant() {
        let value = scalar.as_integer().unwrap_or_default();
        let words = &value.to_words()[..=value.significant_bits() as usize / 64];
        let part = |&word| DeviceIntegers::constant(gpu, word, PType::I64, array.len());
        Piece::of_parts(&Vec::from_iter(words.iter().rev().map(part)))
    } else {
        let plain = array.execute::<DecimalArray>()?;
        Piece::assembled(Arc::new(gpu.device().upload(plain.bytes())?), plain.storage())
    });
    Ok(())
}

fn upload_validity(validity: Validity, len: usize, gpu: &Gpu) -> Result<Option<Arc<DeviceBuffer>>> {
    validity.check_len(len)?;
    let bitmap = match validity {
        Validity::NonNullable | Validity::AllValid => return Ok(None),
        Validity::AllNull => gpu.device().zeroed(len.div_ceil(8))?,
        _ => {
            // A slice's first bit may lie inside a byte.
            let mut aligned = BitmapBuilder::with_capacity(len);
            aligned.extend(&validity.to_bitmap(len));
            gpu.device().upload(&aligned.finish().as_raw().0[..len.div_ceil(8)])?
        }
    };
    Ok(Some(Arc::new(bitmap)))
}
