//! Decoding integers on the device, by their encoding's id.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use decilane_array::{Array, ArrayRef, ChunkedArray, ConstantArray, MaskedArray, PrimitiveArray};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_encodings::internal::BitPackedArrayInternals;
use decilane_encodings::{BitPackedArray, ForArray, ZigZagArray};

use crate::launch::{Patch, Unpack, check_rows};
use crate::{DeviceIntegers, Gpu};

type Decoder = dyn Fn(&ArrayRef, &Gpu) -> Result<DeviceIntegers> + Send + Sync;

/// Device decoders for integer encodings, by [`Array::encoding_id`].
#[derive(Clone)]
pub struct DecoderRegistry {
    by_id: BTreeMap<String, Arc<Decoder>>,
}

impl DecoderRegistry {
    pub(crate) fn built_in() -> Self {
        let mut registry = Self { by_id: BTreeMap::new() };
        registry.register_typed("vortex.constant", constant);
        registry.register_typed("vortex.chunked", chunked);
        registry.register_typed("vortex.masked", masked);
        registry.register_typed("fastlanes.bitpacked", bit_packed);
        registry.register_typed("fastlanes.for", frame_of_reference);
        registry.register_typed("vortex.zigzag", zigzag);
        registry
    }

    /// Adds or replaces the decoder of an encoding.
    ///
    /// A decoder brings what it needs with [`Gpu::upload_integers`], gets its output from
    /// [`Gpu::zeroed_integers`], and queues its own kernels on [`Gpu::stream`]. It returns integers
    /// of the array's type and length. What it leaves under a null is arbitrary.
    pub fn register(
        &mut self,
        encoding_id: &str,
        decoder: impl Fn(&ArrayRef, &Gpu) -> Result<DeviceIntegers> + Send + Sync + 'static,
    ) {
        self.by_id.insert(encoding_id.to_owned(), Arc::new(decoder));
    }

    fn register_typed<A: Array>(
        &mut self,
        id: &str,
        decoder: fn(&A, &Gpu) -> Result<DeviceIntegers>,
    ) {
        self.register(id, move |array, gpu| match array.downcast() {
            Some(array) => decoder(array, gpu),
            None => on_host(array, gpu),
        });
    }
}

impl fmt::Debug for DecoderRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_id.keys()).finish()
    }
}

fn integer_type(array: &dyn Array) -> Result<PType> {
    match *array.dtype() {
        DType::Primitive(ptype, _) if !ptype.is_float() => Ok(ptype),
        _ => bail!(InvalidType, "a device decoder takes integers, not {}", array.dtype()),
    }
}

/// Gives integers of the array's type and length, on this device.
pub(crate) fn decode(array: &ArrayRef, gpu: &Gpu) -> Result<DeviceIntegers> {
    check_rows(array.len())?;
    let (id, ptype, len) =
        (array.encoding().encoding_id(), integer_type(array.encoding())?, array.len());
    let Some(decoder) = gpu.decoders.by_id.get(id) else {
        return on_host(array, gpu);
    };
    let decoded = decoder(array, gpu)?;
    if (decoded.ptype(), decoded.len()) != (ptype, len) {
        bail!(InvalidArgument, "the decoder of `{id}` gave {decoded:?} for {len} x {ptype}");
    }
    if !Arc::ptr_eq(decoded.buffer().device(), gpu.device()) {
        bail!(InvalidArgument, "the decoder of `{id}` gave integers of another `Gpu`");
    }
    Ok(decoded)
}

fn on_host(array: &ArrayRef, gpu: &Gpu) -> Result<DeviceIntegers> {
    let plain = array.execute::<PrimitiveArray>()?;
    if (plain.ptype(), plain.len()) != (integer_type(array.encoding())?, array.len()) {
        bail!(
            InvalidData,
            "`{}` decodes to another type or length",
            array.encoding().encoding_id()
        );
    }
    Ok(DeviceIntegers::plain(gpu.device().upload(plain.bytes())?, plain.ptype()))
}

fn constant(array: &ConstantArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    let [word, ..] = array.scalar().as_integer().unwrap_or_default().to_words();
    Ok(DeviceIntegers::constant(gpu, word, integer_type(array)?, array.len()))
}

fn chunked(array: &ChunkedArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    let joined = DeviceIntegers::allocate(gpu.device(), integer_type(array)?, array.len())?;
    let mut start = 0;
    for chunk in array.chunks() {
        joined.fill(start, &decode(chunk, gpu)?, false)?;
        start += chunk.len();
    }
    Ok(joined)
}

fn masked(array: &MaskedArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    decode(array.child(), gpu)
}

fn frame_of_reference(array: &ForArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    Ok(decode(array.child(), gpu)?.plus(array.reference().to_words()[0]))
}

fn zigzag(array: &ZigZagArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    let signed = DeviceIntegers::allocate(gpu.device(), integer_type(array)?, array.len())?;
    signed.fill(0, &decode(array.child(), gpu)?, true)?;
    Ok(signed)
}

fn bit_packed(array: &BitPackedArray, gpu: &Gpu) -> Result<DeviceIntegers> {
    let (device, ptype) = (gpu.device(), integer_type(array)?);
    if array.width() == 0 && array.patches().is_none() {
        return Ok(DeviceIntegers::constant(gpu, 0, ptype, array.len()));
    }
    let packed = device.upload(array.packed())?;
    let unpacked = DeviceIntegers::allocate(device, ptype, array.len())?;
    let (output, size, rows) =
        (unpacked.device_ptr(), ptype.byte_width() as u64, array.len() as u64);
    let (width, offset) = (array.width() as u64, array.offset() as u64);
    // SAFETY: a bit-packed array holds every block that its rows touch, and the output has the rows.
    unsafe {
        device.launch(Unpack { packed: packed.address(), width, offset, output, size, rows })
    }?;

    if let Some(patches) = array.patches() {
        let (indices, values) = (decode(patches.indices(), gpu)?, decode(patches.values(), gpu)?);
        assert_eq!(indices.len(), values.len());
        let patch = Patch {
            indices: indices.column(),
            values: values.column(),
            count: indices.len() as u64,
            offset: patches.offset(),
            output,
            size,
            rows,
        };
        // SAFETY: there are as many values as indices, and the kernel checks each against the rows.
        unsafe { device.launch(patch) }?;
    }
    Ok(unpacked)
}
