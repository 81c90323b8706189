//! Decoding and reassembly.

use std::ops::Range;

use decilane_array::{
    Array, ArrayRef, ChunkedArray, ConstantArray, DictArray, MaskedArray, PrimitiveArray, Validity,
};
use decilane_byte_parts::DecimalByteParts;
use decilane_compress::Compressor;
use decilane_cuda::Gpu;
use decilane_cuda::internal::GpuInternals;
use decilane_dtype::{DecimalType, PType};
use decilane_encodings::{BitPackedArray, ForArray, RunEndArray, ZigZagArray};
use decilane_serde::Edition;
use num_bigint::BigInt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::columns::{self, Column, LENGTHS, SIGNED, UNSIGNED, decimal, primitive, values_of};

fn check(gpu: &Gpu, column: &Column) -> DecimalType {
    let on_device = gpu.upload(&column.array).unwrap();
    let back = on_device.to_host().unwrap();
    assert_eq!((back.dtype(), on_device.len()), (column.array.dtype(), column.array.len()));
    assert!(values_of(&back) == column.values, "{:?}", column.array);
    on_device.storage()
}

fn slice(column: &Column, rows: Range<usize>) -> Column {
    Column {
        array: column.array.slice(rows.clone()).unwrap(),
        values: column.values[rows].to_vec(),
    }
}

fn random_slice(rng: &mut SmallRng, column: &Column) -> Column {
    let start = rng.random_range(0..=column.values.len());
    slice(column, start..rng.random_range(start..=column.values.len()))
}

fn random_types(rng: &mut SmallRng) -> Vec<PType> {
    let mut ptypes = vec![*SIGNED.choose(rng).unwrap()];
    ptypes.extend((0..rng.random_range(0..=3)).map(|_| *UNSIGNED.choose(rng).unwrap()));
    ptypes
}

/// A random cascade of encodings.
fn encode(rng: &mut SmallRng, part: PrimitiveArray) -> ArrayRef {
    let (ptype, len, array) = (part.ptype(), part.len(), part.clone().into_array());
    match rng.random_range(0..7) {
        0 | 1 => BitPackedArray::encode(&part, rng.random_range(0..=8 * ptype.byte_width()))
            .unwrap()
            .into(),
        2 => {
            let reference = columns::integers(rng, ptype, 64, 1)[0].into();
            let offsets = ForArray::encode(&part, reference).unwrap().child().execute().unwrap();
            ForArray::try_new(encode(rng, offsets), reference).unwrap().into()
        }
        3 if ptype.is_signed_int() => {
            let folded = ZigZagArray::encode(&part).unwrap().child().execute().unwrap();
            ZigZagArray::try_new(encode(rng, folded)).unwrap().into()
        }
        4 => {
            let cut = rng.random_range(0..=len);
            let chunks = [0..cut, cut..len]
                .map(|rows| encode(rng, array.slice(rows).unwrap().execute().unwrap()));
            ChunkedArray::try_new(array.dtype().clone(), chunks).unwrap().into()
        }
        5 if len > 0 => RunEndArray::encode(&part).unwrap().into(),
        _ => array,
    }
}

fn single_part(msp: ArrayRef) -> ArrayRef {
    DecimalByteParts::try_new(msp, decimal(20)).unwrap().into_array()
}

pub(crate) fn every_layout_of_parts(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut layouts = Vec::from(SIGNED.map(|msp| vec![msp]));
    for count in 0..=3 {
        for ptypes in &layouts {
            let len = *LENGTHS.choose(rng).unwrap();
            let validity = columns::validity(rng, len);
            let storage =
                check(gpu, &columns::parts(rng, ptypes, validity, len, |_, part| part.into()));
            assert_eq!(storage.byte_width(), [ptypes[0].byte_width(), 16, 32, 32][count]);
        }
        let longer = |upper: &Vec<PType>| UNSIGNED.map(|lower| [&upper[..], &[lower]].concat());
        layouts = layouts.iter().flat_map(longer).collect();
    }
}

pub(crate) fn every_packed_width(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(2);
    for ptype in UNSIGNED {
        for width in 0..=8 * ptype.byte_width() {
            let words = columns::integers(rng, ptype, width as u32, 2100);
            let packed =
                BitPackedArray::encode(&primitive(&words, ptype, Validity::NonNullable), width);
            let msp = ConstantArray::new(-3i8, words.len()).into_array();
            let parts = DecimalByteParts::try_new_with_lower_parts(
                msp,
                vec![packed.unwrap().into()],
                decimal(38),
            );
            let values = words.iter().map(|word| Some(BigInt::from((-3 << 64) + word))).collect();
            let column = Column { array: parts.unwrap().into_array(), values };
            check(gpu, &slice(&column, rng.random_range(0..1040)..2100));
        }
    }
}

pub(crate) fn encoded_parts_and_their_slices(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(3);
    for len in LENGTHS.repeat(25) {
        let (ptypes, validity) = (random_types(rng), columns::validity(rng, len));
        let column = columns::parts(rng, &ptypes, validity, len, encode);
        check(gpu, &column);
        check(gpu, &random_slice(rng, &column));
    }
}

fn random_chunk(rng: &mut SmallRng) -> Column {
    let len = *LENGTHS.choose(rng).unwrap();
    let validity = columns::validity(rng, len).and(&Validity::AllValid);
    let (ptypes, storage) = (random_types(rng), *DecimalType::ALL.choose(rng).unwrap());
    let values = columns::values_within(rng, &columns::limit(76, storage), len);
    let plain = columns::plain(&values, 76, storage, validity.clone());
    match rng.random_range(0..6) {
        0 => plain,
        1 if len > 0 => Column {
            array: ConstantArray::new(plain.array.scalar_at(0).unwrap(), len).into(),
            values: vec![plain.values[0].clone(); len],
        },
        2 => {
            let codes = PrimitiveArray::from(Vec::from_iter(0..len as u32)).into();
            Column { array: DictArray::try_new(codes, plain.array).unwrap().into(), ..plain }
        }
        3 => {
            let parts = columns::parts(rng, &ptypes, Validity::NonNullable, len, encode);
            let values = parts.values.into_iter().enumerate();
            let values =
                values.map(|(row, value)| value.filter(|_| validity.is_valid(row))).collect();
            Column { array: MaskedArray::try_new(parts.array, validity).unwrap().into(), values }
        }
        _ => columns::parts(rng, &ptypes, validity, len, encode),
    }
}

pub(crate) fn chunks_of_any_kind(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(4);
    let dtype = random_chunk(rng).array.dtype().clone();
    for count in [0, 1, 2, 2, 3, 5].repeat(15) {
        let chunks = Vec::from_iter((0..count).map(|_| random_chunk(rng)));
        let array =
            ChunkedArray::try_new(dtype.clone(), chunks.iter().map(|chunk| chunk.array.clone()));
        let values = chunks.into_iter().flat_map(|chunk| chunk.values).collect();
        let column = Column { array: array.unwrap().into_array(), values };
        check(gpu, &column);
        check(gpu, &random_slice(rng, &column));
    }
}

pub(crate) fn what_the_compressor_writes(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(5);
    for edition in ["core2026.08.3", "preview2026.11.0"] {
        for (digits, has_outliers) in [(2, false), (9, true), (21, false), (21, true), (50, false)]
        {
            let mut values = columns::values_within(rng, &columns::greatest(digits), 5000);
            if has_outliers {
                values.iter_mut().step_by(700).for_each(|value| *value = -columns::greatest(76));
            }
            let validity = columns::validity(rng, values.len());
            let plain = columns::plain(&values, 76, DecimalType::I256, validity);
            let compressor = Compressor::new(edition.parse::<Edition>().unwrap());
            check(gpu, &Column { array: compressor.compress(&plain.array).unwrap(), ..plain });
        }
    }
}

pub(crate) fn only_compressed_bytes_cross_the_bus(gpu: &Gpu) {
    let len = 10 * 1024;
    let pack = |part: &ArrayRef, width| {
        BitPackedArray::encode(&part.execute().unwrap(), width).unwrap().into_array()
    };
    let small = PrimitiveArray::from(Vec::from_iter((0..len as i64).map(|row| row % 8 - 4)));
    let msp = ZigZagArray::try_new(pack(ZigZagArray::encode(&small).unwrap().child(), 3));
    let mut offsets = Vec::from_iter((0..len as u64).map(|row| row % 32));
    offsets[77] = 1 << 50;
    let framed =
        ForArray::try_new(pack(&PrimitiveArray::from(offsets).into(), 5), (1u64 << 63).into());
    let lower = vec![ConstantArray::new(9u64, len).into_array(), framed.unwrap().into_array()];
    let parts = DecimalByteParts::try_new_with_lower_parts(msp.unwrap().into(), lower, decimal(76));

    let before = gpu.bytes_uploaded();
    gpu.upload(&parts.unwrap().into_array()).unwrap();
    let one_patch = 1 + 8;
    assert_eq!(gpu.bytes_uploaded() - before, len as u64 * (3 + 5) / 8 + one_patch);
}

pub(crate) fn a_single_part_keeps_its_buffer(gpu: &Gpu) {
    let msp = PrimitiveArray::from(vec![5i32, -6]).into_array();
    let (mut gpu, resident) = (gpu.clone(), gpu.upload_integers(&msp).unwrap());
    let address = resident.device_ptr();
    gpu.decoders().register("vortex.primitive", move |_, _| Ok(resident.clone()));
    let decimals = gpu.upload(&single_part(msp)).unwrap();
    assert_eq!((decimals.device_ptr(), decimals.storage()), (address, DecimalType::I32));
    assert_eq!((decimals.stream(), decimals.validity_ptr()), (gpu.stream(), None));
}

pub(crate) fn a_decoder_of_ones_own(gpu: &Gpu) {
    let runs = RunEndArray::encode(&PrimitiveArray::from(vec![0i16; 3000])).unwrap();
    let (id, mut gpu) = (runs.encoding_id().to_owned(), gpu.clone());
    let column = Column { array: single_part(runs.into()), values: vec![Some(BigInt::ZERO); 3000] };
    let bytes_for = |gpu: &Gpu| {
        let before = gpu.bytes_uploaded();
        check(gpu, &column);
        gpu.bytes_uploaded() - before
    };
    assert_eq!(bytes_for(&gpu), 6000);
    gpu.decoders().register(&id, |array, gpu| gpu.zeroed_integers(PType::I16, array.len()));
    assert_eq!(bytes_for(&gpu), 0);
    gpu.decoders().register(&id, |_, gpu| gpu.zeroed_integers(PType::I16, 2999));
    assert!(gpu.upload(&column.array).unwrap_err().message().contains("for 3000 x i16"));
}

pub(crate) fn arrow_layout(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(6);
    for (precision, wanted) in [(2, 16), (38, 16), (39, 32), (76, 32)] {
        for storage in DecimalType::ALL {
            let values = columns::values_within(rng, &columns::limit(precision, storage), 1100);
            let column = columns::plain(&values, precision, storage, columns::validity(rng, 1100));
            let before = gpu.upload(&column.array).unwrap();
            let after = before.to_arrow_layout().unwrap();
            assert_eq!(after.storage().byte_width(), wanted);
            assert_eq!(after.device_ptr() == before.device_ptr(), storage.byte_width() == wanted);
            assert!(values_of(&after.to_host().unwrap()) == column.values);
        }
    }
}
