//! What the compressor chooses, and that nothing is lost.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::*;
use decilane_byte_parts::DecimalByteParts;
use decilane_compress::{Compressor, Scheme};
use decilane_conformance::{check_encoding, check_uint256_encoding};
use decilane_dtype::{DType, Nullability, PType, i256, u256};
use decilane_encodings::{DeltaArray, ForArray};
use decilane_serde::{Edition, Session};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use rand::prelude::*;
use rstest::rstest;

const ROWS: usize = 8192;

fn preview() -> Edition {
    "preview2026.11.0".parse().unwrap()
}

fn session() -> Session {
    let mut session = Session::new();
    decilane_byte_parts::initialize(&mut session);
    decilane_encodings::initialize(&mut session);
    session
}

fn decimals(mut value: impl FnMut(&mut SmallRng, i64) -> i256) -> ArrayRef {
    let rng = &mut SmallRng::seed_from_u64(1);
    let values = Vec::from_iter((0..ROWS as i64).map(|row| value(rng, row)));
    DecimalArray::try_new(values, "decimal(76,18)".parse().unwrap(), Validity::NonNullable)
        .unwrap()
        .into()
}

/// Compresses, with the checks that every result must pass. Returns its tree and bits per row.
#[track_caller]
fn compress(array: &ArrayRef, edition: Edition, is_compact: bool) -> (String, f64) {
    let compressed = Compressor::new(edition.clone()).compact(is_compact).compress(array).unwrap();
    assert!(compressed.nbytes() <= array.nbytes());
    assert_portable(&compressed);
    let stored = session().from_bytes(&session().to_bytes(&compressed, &edition).unwrap()).unwrap();
    assert_eq!(stored.dtype(), array.dtype());
    assert_eq!(stored.to_scalars().unwrap(), array.to_scalars().unwrap());
    let tree = session().serialize(&compressed, &edition).unwrap().to_string();
    (
        tree.replace("decimal_byte_parts", "parts"),
        (8 * compressed.nbytes()) as f64 / array.len() as f64,
    )
}

fn assert_portable(array: &ArrayRef) {
    if array.downcast::<DeltaArray>().is_some() {
        return;
    }
    // Vortex drops rows from a filtered scan if offsets wrap around.
    if let Some(offsets) = array.downcast::<ForArray>() {
        assert!(min(array).unwrap().as_integer().is_none_or(|least| least >= offsets.reference()));
    }
    if let Some(parts) = array.downcast::<DecimalByteParts>() {
        let most = match parts.decimal_dtype().precision() {
            ..=18 => 0,
            19..=38 => 1,
            _ => 3,
        };
        assert!(parts.lower_parts().len() <= most);
        let word = DType::Primitive(PType::U64, Nullability::NonNullable);
        assert!(parts.lower_parts().iter().all(|part| *part.dtype() == word));
    }
    array.encoding().children().iter().for_each(assert_portable);
}

#[rstest]
fn stored_uint256_conforms(#[values(false, true)] is_compact: bool) {
    let compressor = Compressor::new(Edition::default()).compact(is_compact);
    check_uint256_encoding(|array| {
        let compressed = compressor.compress(&array.clone().into())?;
        session().from_bytes(&session().to_bytes(&compressed, &Edition::default())?)
    });
}

#[test]
fn an_unlimited_approval_costs_its_own_row_alone() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let amounts = (0..ROWS).map(|row| match row % 1000 {
        7 => Some(u256::MAX),
        _ => Some(u128::from(rng.random::<u32>()).into()),
    });
    let (tree, bits) =
        compress(&UInt256Array::from_iter(amounts).into_array(), Edition::default(), false);
    assert!(bits < 34.0, "{bits} bits in {tree}");
}

#[rstest]
#[case(Edition::default(), false)]
#[case(preview(), false)]
#[case(preview(), true)]
fn results_conform(#[case] edition: Edition, #[case] is_compact: bool) {
    let compressor = Compressor::new(edition).compact(is_compact);
    check_encoding(|array| compressor.compress(&array.clone().into()));
}

#[rstest]
#[case(|rng: &mut SmallRng, _| rng.random_range(0..1 << 20), "parts(bitpacked)", 20.0)]
#[case(|rng: &mut SmallRng, _| rng.random_range(-512..512), "parts(", 10.0)]
#[case(|rng: &mut SmallRng, _| (1 << 50) + rng.random_range(0..1 << 12), "parts(for(bitpacked))", 12.0)]
#[case(|_: &mut SmallRng, row| 7 - 3 * row, "parts(sequence)", 0.0)]
#[case(|_: &mut SmallRng, _| 42, "constant", 0.01)]
#[case(|_: &mut SmallRng, row: i64| (row / 100).pow(9), "parts(runend(", 1.0)]
#[case(|rng: &mut SmallRng, _| 100 * rng.random_range(1..=50), "parts(dict(bitpacked, sequence))", 6.0)]
#[case(|rng: &mut SmallRng, _| if rng.random_bool(0.01) { rng.random() } else { 5 }, "parts(", 1.0)]
#[case(|rng: &mut SmallRng, row| if row % 999 == 0 { 1 << 60 } else { rng.random_range(0..1 << 16) }, "parts(bitpacked(", 16.1)]
#[case(|rng: &mut SmallRng, _| rng.random(), "parts(primitive)", 64.0)]
fn narrow_values_get_the_scheme_that_suits_them(
    #[case] value: fn(&mut SmallRng, i64) -> i64,
    #[case] expected: &str,
    #[case] most_bits: f64,
) {
    let (tree, bits) =
        compress(&decimals(|rng, row| value(rng, row).into()), Edition::default(), false);
    assert!(tree.starts_with(expected) && bits <= most_bits, "{tree}: {bits} bits");
}

#[rstest]
fn one_value_among_nulls_costs_only_their_bitmap(#[values(0, 7, -1, i64::MIN)] value: i64) {
    let rng = &mut SmallRng::seed_from_u64(1);
    let array = PrimitiveArray::from_iter((0..ROWS).map(|_| rng.random_bool(0.5).then_some(value)));
    assert_eq!(compress(&array.into(), Edition::default(), false).1, 1.0);
}

#[test]
fn wide_values_are_split_only_where_v2_is_permitted() {
    let array = decimals(|rng, _| rng.random_range(-(1i128 << 79)..1 << 79).into());
    assert_eq!(compress(&array, Edition::default(), false), ("decimal".into(), 128.0));
    assert_eq!(compress(&array, preview(), false), ("parts.v2(primitive, primitive)".into(), 80.0));
}

/// The values have 20 bits. As parts, each of three upper words adds a bit for the sign, and the
/// lowest adds two as a delta, since its frame of reference must not wrap.
#[rstest]
#[case(preview(), 26.0)]
#[case(Edition::default(), 31.0)]
fn a_few_huge_outliers_do_not_widen_the_column(#[case] edition: Edition, #[case] most_bits: f64) {
    let array = decimals(|rng, row| match row % 1000 {
        700 => i256::from_words([rng.random(), rng.random(), rng.random(), 1 << 50]),
        _ => rng.random_range(-(1 << 19)..1 << 19).into(),
    });
    let (tree, bits) = compress(&array, edition, false);
    assert!(bits <= most_bits, "{tree}: {bits} bits");
}

#[test]
fn schemes_are_filtered_by_their_wire_ids() {
    for edition in Edition::all() {
        let schemes = Vec::from_iter(Compressor::new(edition.clone()).compact(true).schemes());
        assert!(schemes.contains(&Scheme::Decimal));
        assert_eq!(schemes.contains(&Scheme::WideDecimal), edition == preview());
        assert_eq!(schemes.contains(&Scheme::Pco), edition.name() != "core2025.05.0");
    }
    assert_eq!(Scheme::Decimal.wire_ids(), ["vortex.decimal_byte_parts"]);
    assert!(Compressor::default().schemes().all(|scheme| scheme != Scheme::Pco));
}

#[test]
fn the_compact_mode_is_smaller_on_skewed_values() {
    let array = decimals(|rng, _| (rng.random::<u32>() >> rng.random_range(0..32)).into());
    let ((_, usual), (tree, compact)) =
        (compress(&array, preview(), false), compress(&array, preview(), true));
    assert!(tree.contains("pco") && compact < 0.8 * usual, "{tree}: {compact} against {usual}");
}

#[test]
fn a_long_array_is_compressed_in_chunks() {
    let array = PrimitiveArray::from(Vec::from_iter(0..600_000i64)).into_array();
    let (tree, _) = compress(&array, Edition::default(), false);
    assert_eq!(tree, "chunked(primitive, sequence, sequence)");
}

/// Words in one of the shapes that some scheme is for, or just misses.
fn any_words(rng: &mut SmallRng, len: usize) -> Vec<u64> {
    let any = |rng: &mut SmallRng| (rng.random::<i64>() >> rng.random_range(0..64)) as u64;
    let (mut last, step, spread) = (any(rng), any(rng), rng.random_range(0..64));
    let (base, shape, outliers) =
        (last, rng.random_range(0..6), [0.0, 0.002, 0.1][rng.random_range(0..3)]);
    let table = Vec::from_iter((0..rng.random_range(1..300)).map(|_| any(rng)));
    let next = |_| {
        last = match shape {
            0 => last.wrapping_add(step),
            1 => base.wrapping_add(rng.random::<u64>() >> spread),
            2 => last.wrapping_add((rng.random::<i64>() >> spread) as u64),
            3 if rng.random_bool(0.1) => any(rng),
            4 => *table.choose(rng).unwrap(),
            _ => last,
        };
        if rng.random_bool(outliers) { any(rng) } else { last }
    };
    (0..len).map(next).collect()
}

fn any_array(rng: &mut SmallRng) -> ArrayRef {
    use PType::{I8, I16, I32, I64, U8, U16, U32, U64};
    let len = [rng.random_range(0..40), rng.random_range(1000..3100)][rng.random_range(0..2)];
    let validity = match [0.0, 0.0, 0.01, 0.5, 0.97, 1.0][rng.random_range(0..6)] {
        0.0 if rng.random() => Validity::NonNullable,
        share => (0..len).map(|_| !rng.random_bool(share)).collect(),
    };
    let words = any_words(rng, len);
    match rng.random_range(0..8) {
        0 => Utf8Array::from_strs(words.iter().map(|word| format!("é{word:x}")), validity)
            .unwrap()
            .into(),
        1 => {
            PrimitiveArray::try_new(Vec::from_iter(words.iter().map(|&word| word as f64)), validity)
                .unwrap()
                .into()
        }
        2..5 => {
            let ptype = *[I8, I16, I32, I64, U8, U16, U32, U64].choose(rng).unwrap();
            PrimitiveArray::from_words(words, ptype, validity).unwrap().into()
        }
        _ => {
            let (count, others) = (rng.random_range(1..=4), [(); 3].map(|()| any_words(rng, len)));
            let value = |row: usize| {
                let top = words[row] as i64 >> 5;
                let mut all = [(top >> 63) as u64; 4];
                (0..count - 1).for_each(|index| all[index] = others[index][row]);
                all[count - 1] = top as u64;
                i256::from_words(all)
            };
            let dtype = format!("decimal({},2)", [18, 38, 57, 76][count - 1]).parse().unwrap();
            DecimalArray::try_new(Vec::from_iter((0..len).map(value)), dtype, validity)
                .unwrap()
                .into()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_array_decodes_to_what_it_was(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let edition = if rng.random() { preview() } else { Edition::all().choose(rng).unwrap() };
        compress(&any_array(rng), edition, rng.random_bool(0.25));
    }
}

#[test]
fn a_compact_column_holds_each_of_many_addresses_once() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let known = Vec::from_iter((0..50_000).map(|_| rng.random::<[u8; 20]>()));
    let rows = BinaryArray::from_iter((0..100_000).map(|_| known.choose(rng).map(|row| &row[..])));
    let (tree, bits) = compress(&rows.into_array(), Edition::default(), true);
    // 43,000 of them occur, and a code has 16 bits.
    assert!(bits < 0.43 * 170.0 + 16.0, "{bits} bits in {tree}");
}
