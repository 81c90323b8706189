//! Splitting, assembly and the kernels, against big integers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::*;
use decilane_byte_parts::{DecimalByteParts, split_decimal};
use decilane_conformance::{check_array, check_encoding};
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalScalar, DecimalType, ErrorKind, PType, Result, i256,
};
use decilane_lanes::{Block, LaneType, LaneVec, SimdLevel};
use num_bigint::BigInt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

fn dtype(text: &str) -> DecimalDType {
    text.parse().unwrap()
}

fn integers<T: decilane_dtype::NativePType>(values: &[T]) -> ArrayRef {
    PrimitiveArray::from(values.to_vec()).into_array()
}

fn decimals(values: Vec<i256>) -> DecimalArray {
    DecimalArray::try_new(values, dtype("decimal(76,18)"), Validity::NonNullable).unwrap()
}

fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

/// The values by the format's definition: shift by 64 and add, part after part.
fn assembled_by_hand(parts: &[ArrayRef]) -> Vec<Option<BigInt>> {
    let columns = Vec::from_iter(parts.iter().map(|part| part.to_scalars().unwrap()));
    let row = |row: usize| {
        let mut words = columns.iter().map(|column| column[row].as_integer().map(big));
        words.try_fold(BigInt::from(0), |upper, word| Some((upper << 64) + word?))
    };
    (0..parts[0].len()).map(row).collect()
}

fn values_of(array: &DecimalArray) -> Vec<Option<BigInt>> {
    (0..array.len()).map(|row| array.unscaled(row).map(big)).collect()
}

#[test]
fn every_storage_conforms() {
    check_encoding(|array| DecimalByteParts::encode(array).map(Array::into_array));
}

/// Rebuilt from their parts, the arrays have no bound from the start, and trim each block.
#[test]
fn three_lower_parts_conform_whatever_the_values() {
    check_encoding(|array| {
        let parts = split_decimal(&array.with_storage(DecimalType::I256)?)?;
        DecimalByteParts::try_new_with_lower_parts(
            parts.msp,
            parts.lower_parts,
            array.decimal_dtype(),
        )
        .map(Array::into_array)
    });
}

#[test]
fn chunked_mixes_conform() {
    check_encoding(|array| {
        let (whole, len) = (array.clone().into_array(), array.len());
        let piece = |rows, storage: Option<DecimalType>| {
            let piece = whole.slice(rows)?.execute::<DecimalArray>()?.narrowed_decimal()?;
            DecimalByteParts::encode(&piece.with_storage(storage.unwrap_or(piece.storage()))?)
        };
        let chunks = [
            piece(0..len / 3, None)?.into_array(),
            whole.slice(len / 3..len / 2)?,
            piece(len / 2..len, Some(DecimalType::I256))?.into_array(),
        ];
        ChunkedArray::try_new(whole.dtype().clone(), chunks).map(Array::into_array)
    });
}

#[rstest]
fn every_count_and_width_of_parts_conforms(
    #[values(PType::I8, PType::I16, PType::I32, PType::I64)] msp: PType,
    #[values(&[][..], &[PType::U8], &[PType::U16], &[PType::U32], &[PType::U64], &[PType::U64; 2],
        &[PType::U16, PType::U64], &[PType::U8, PType::U16, PType::U32], &[PType::U64; 3])]
    lower: &[PType],
) {
    // Few distinct words, so that rows often tie in their higher parts.
    let part = |ptype, salt: u64, shift: u32, validity| {
        let word = |row: u64| {
            let pick = (row ^ salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61;
            [0, 1, -1, -1, i64::MAX, i64::MIN, 0, 0x7fff_8081][pick as usize] >> shift
        };
        let words = (0..70).map(|row| word(row) as u64).collect();
        PrimitiveArray::from_words(words, ptype, validity).unwrap().into_array()
    };
    let msp = part(
        msp,
        0,
        if lower.len() == 3 { 4 } else { 0 },
        (0..70).map(|row| row % 9 != 4).collect(),
    );
    let lower = lower
        .iter()
        .zip(1..)
        .map(|(&ptype, index)| part(ptype, 977 * index, 0, Validity::NonNullable));
    let array =
        DecimalByteParts::try_new_with_lower_parts(msp, lower.collect(), dtype("decimal(76,3)"))
            .unwrap();
    let decoded = array.clone().into_array().execute::<DecimalArray>().unwrap();
    assert_eq!(values_of(&decoded), assembled_by_hand(&array.children()));
    check_array(&array.into_array());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn split_and_assembly_are_inverse(
        rows in prop::collection::vec((any::<[u64; 4]>(), 4..256u32, any::<bool>()), 0..90),
        is_i256: bool,
    ) {
        let value = |words, shift: u32| big(i256::from_words(words)) >> shift.max(if is_i256 { 0 } else { 128 });
        let expected = Vec::from_iter(rows.iter().map(|&(words, shift, valid)| valid.then(|| value(words, shift))));
        let stored = rows.iter().map(|&(words, shift, _)| value(words, shift).to_string().parse::<DecimalScalar>().unwrap());
        let stored = Vec::from_iter(stored.map(|value| value.unscaled().unwrap()));
        let array = DecimalArray::try_new(stored, dtype("decimal(76,0)"), rows.iter().map(|row| row.2).collect()).unwrap();
        let array = array.with_storage(if is_i256 { DecimalType::I256 } else { DecimalType::I128 }).unwrap();
        for level in SimdLevel::available() {
            let parts = level.scope(|| DecimalByteParts::encode(&array)).unwrap();
            prop_assert_eq!(parts.lower_parts().len(), if is_i256 { 3 } else { 1 });
            prop_assert_eq!(&assembled_by_hand(&parts.children()), &expected);
            for part in parts.children() {
                let words = part.execute::<PrimitiveArray>().unwrap().to_words().unwrap();
                prop_assert!(rows.iter().zip(&*words).all(|(row, &word)| row.2 || word == 0));
            }
            let back = level.scope(|| parts.into_array().execute::<DecimalArray>()).unwrap();
            prop_assert_eq!((back.storage(), &values_of(&back)), (array.storage(), &expected));
        }
    }
}

#[rstest]
fn without_a_lower_part_the_buffer_is_shared(
    #[values(DecimalType::I8, DecimalType::I16, DecimalType::I32, DecimalType::I64)]
    storage: DecimalType,
) {
    let array = decimals(vec![7.into(), (-9).into()]).with_storage(storage).unwrap();
    let parts = DecimalByteParts::encode(&array).unwrap();
    let msp = parts.msp().execute::<PrimitiveArray>().unwrap();
    let back = parts.into_array().execute::<DecimalArray>().unwrap();
    assert_eq!([msp.bytes().as_ptr(), back.bytes().as_ptr()], [array.bytes().as_ptr(); 2]);
    assert_eq!(back.storage(), storage);
}

#[rstest]
#[case(integers(&[1u64]), vec![], "must be a signed integer, not u64")]
#[case(integers(&[1f64]), vec![], "must be a signed integer, not f64")]
#[case(integers(&[1i8]), vec![integers(&[1i64])], "must be an unsigned integer, not i64")]
#[case(integers(&[1i8]), vec![PrimitiveArray::from_iter([Some(1u64)]).into()], "must not be nullable")]
#[case(integers(&[1i8]), vec![integers(&[1u64]); 4], "at most three lower parts, not 4")]
#[case(integers(&[1i8]), vec![integers(&[1u64, 2])], "unequal lengths")]
#[case(integers(&[0i8, 1]), vec![integers(&[0u64; 2]); 2], "overflow in row 1")]
#[case(integers(&[0, 0, i64::MIN]), vec![integers(&[0u64; 3])], "overflow in row 2")]
fn construction_names_the_cause(
    #[case] msp: ArrayRef,
    #[case] lower: Vec<ArrayRef>,
    #[case] cause: &str,
) {
    let error =
        DecimalByteParts::try_new_with_lower_parts(msp, lower, dtype("decimal(38,0)")).unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn the_precision_is_checked_exactly_and_only_in_valid_rows() {
    let build = |rows: [Option<i16>; 2]| {
        DecimalByteParts::try_new(PrimitiveArray::from_iter(rows).into(), dtype("decimal(3,1)"))
    };
    assert!(build([Some(-999), Some(999)]).is_ok());
    assert_eq!(build([None, Some(-1000)]).unwrap_err().kind(), ErrorKind::Overflow);
    let junk = PrimitiveArray::try_new(vec![i16::MAX], Validity::AllNull).unwrap();
    assert!(DecimalByteParts::try_new(junk.into(), dtype("decimal(3,1)")).is_ok());
}

#[test]
fn selection_stays_in_parts_with_the_nulls_in_the_first() {
    let array = DecimalByteParts::encode(&decimals(vec![i256::pow10(70).unwrap(), 5.into()]))
        .unwrap()
        .into_array();
    let (indices, keep) =
        (PrimitiveArray::from_iter([Some(1u8), None]), Bitmap::from_iter([true, false]));
    let selections =
        [array.take(&indices.into()), array.mask(&keep), array.filter(&keep), array.slice(1..2)];
    for (selected, nulls) in selections.into_iter().zip([1, 1, 0, 0]) {
        let selected = selected.unwrap();
        let parts = selected.downcast::<DecimalByteParts>().unwrap();
        assert_eq!(selected.len() - count(parts.msp()).unwrap(), nulls);
        assert!(parts.lower_parts().iter().all(|part| !part.dtype().is_nullable()));
    }
}

/// A part that counts the blocks read from it, and cannot be decoded whole.
#[derive(Debug)]
struct Watched(ArrayRef, Arc<AtomicUsize>);

impl Array for Watched {
    fn encoding_id(&self) -> &str {
        "test.watched"
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        panic!("a part was decoded whole")
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(WatchedReader(self.0.blocks()?, &self.1))))
    }
}

struct WatchedReader<'a>(Blocks<'a>, &'a AtomicUsize);

impl BlockReader for WatchedReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, _: &'a mut LaneVec) -> Result<Block<'a>> {
        self.1.fetch_add(1, Relaxed);
        self.0.read(rows)
    }
}

/// The array, and a function that gives the blocks read from each part since its last call.
fn watched(values: Vec<i256>) -> (ArrayRef, impl Fn() -> [usize; 4]) {
    let (array, counters) = (decimals(values), <[Arc<AtomicUsize>; 4]>::default());
    let parts =
        DecimalByteParts::encode(&array).unwrap().children().into_iter().zip(counters.clone());
    let mut parts =
        Vec::from_iter(parts.map(|(part, counter)| Watched(part, counter).into_array()));
    let array =
        DecimalByteParts::try_new_with_lower_parts(parts.remove(0), parts, array.decimal_dtype());
    let reads = move || counters.each_ref().map(|counter| counter.swap(0, Relaxed));
    reads();
    (array.unwrap().into_array(), reads)
}

#[test]
fn a_lower_part_is_read_only_where_the_higher_ones_tie() {
    let rows = |low: u64| Vec::from_iter((0..4096).map(|row| i256::from_words([low, 0, row, row])));
    let (array, reads) = watched(rows(5));
    let below = |words| {
        let limit =
            DecimalScalar::try_new(i256::from_words(words), dtype("decimal(76,18)")).unwrap();
        let holds =
            compare(&array, &ConstantArray::new(limit, 4096).into(), CompareOp::Lt).unwrap();
        (holds.execute::<BoolArray>().unwrap().bits().count_ones(), reads())
    };
    assert_eq!(below([0, 0, 9999, 2000]), (2001, [4, 1, 0, 0]));
    assert_eq!(below([6, 0, 2000, 2000]), (2001, [4, 1, 1, 1]));
    assert_eq!(below([0, 0, 0, 1 << 40]), (4096, [0; 4]));

    let mut others = rows(6);
    others[..3072].fill(i256::from(-1));
    for other in [decimals(others.clone()).into_array(), watched(others).0] {
        let holds = compare(&array, &other, CompareOp::Lt).unwrap().execute::<BoolArray>().unwrap();
        assert_eq!((holds.bits().count_ones(), reads()), (1024, [4, 1, 1, 1]));
    }
    assert_eq!(min(&array).unwrap().as_integer(), Some(5.into()));
    assert_eq!(reads(), [4, 1, 1, 1]);
}

#[test]
fn parts_that_are_only_sign_bits_cost_nothing() {
    let (array, reads) = watched((-2048..2048i64).map(|row| i256::from(row << 40)).collect());
    let mut blocks = array.blocks().unwrap();
    assert_eq!(blocks.read(0..1024).unwrap().as_lanes().unwrap().lane_type(), LaneType::I64);
    reads();
    let doubled = add(&array, &array).unwrap();
    assert_eq!(doubled.scalar_at(0).unwrap().as_integer(), Some((-4096i64 << 40).into()));
    assert_eq!(reads(), [0, 0, 0, 8]);
}

#[test]
fn a_huge_value_widens_only_its_own_block() {
    let mut values = Vec::from_iter((-1500..1572).map(i256::from));
    values[1100] = i256::pow10(75).unwrap();
    let (array, _) = watched(values);
    let mut blocks = array.blocks().unwrap();
    let lanes = [0, 1024, 2048]
        .map(|start| blocks.read(start..start + 1024).unwrap().as_lanes().unwrap().lane_type());
    assert_eq!(lanes, [LaneType::I64, LaneType::I256, LaneType::I64]);
}
