//! An array beside its values as big integers, and the comparison of a result with the oracle's.

use decilane_array::{Array, ArrayRef, Bitmap, Canonical, ConstantArray, DecimalArray, Validity};
use decilane_dtype::{DType, DecimalDType, DecimalScalar, DecimalType, Result, Scalar, i256};
use decilane_lanes::SimdLevel;
use num_bigint::{BigInt, Sign};

use crate::oracle::{Exact, Outcome, Type};

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) array: ArrayRef,
    /// For integers, the decimal type as which they take part in arithmetic. A `uint256` may pass it.
    pub(crate) dtype: DecimalDType,
    pub(crate) rows: Vec<Option<BigInt>>,
}

pub(crate) fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

pub(crate) fn value_of(scalar: &Scalar) -> Option<BigInt> {
    let unsigned = scalar.as_u256().map(|value| value.to_be_bytes());
    unsigned.map(|bytes| BigInt::from_bytes_be(Sign::Plus, &bytes)).or(scalar.as_integer().map(big))
}

pub(crate) fn is_uint256(array: &ArrayRef) -> bool {
    matches!(array.dtype(), DType::UInt256(_))
}

/// The low `width` bytes of a value in two's complement.
fn bytes_of(value: &BigInt, width: usize) -> Vec<u8> {
    let mut bytes = value.to_signed_bytes_le();
    bytes.resize(width, if value.sign() == Sign::Minus { u8::MAX } else { 0 });
    bytes
}

pub(crate) fn narrow(value: &BigInt) -> i256 {
    i256::from_le_bytes(bytes_of(value, 32).try_into().expect("32 bytes"))
}

pub(crate) fn type_of(dtype: DecimalDType) -> Type {
    (dtype.precision().into(), dtype.scale().into())
}

pub(crate) fn dtype_of((precision, scale): Type) -> DecimalDType {
    DecimalDType::try_new(precision as u8, scale as i8).expect("a possible type")
}

/// The values of an array, read from the bytes of its canonical form.
fn rows_of(array: &ArrayRef) -> Vec<Option<BigInt>> {
    let canonical = array.execute::<Canonical>().expect("the array decodes");
    assert_eq!(canonical.as_array().dtype(), array.dtype(), "decoding changed the type");
    assert_eq!(canonical.as_array().len(), array.len(), "decoding changed the length");
    let (bytes, width, is_signed) = match &canonical {
        Canonical::UInt256(_) => {
            return array.to_scalars().expect("the rows decode").iter().map(value_of).collect();
        }
        Canonical::Decimal(decimals) => (decimals.bytes(), decimals.storage().byte_width(), true),
        Canonical::Primitive(integers) => {
            (integers.bytes(), integers.ptype().byte_width(), integers.ptype().is_signed_int())
        }
        _ => panic!("{} is neither decimals nor integers", array.dtype()),
    };
    let validity = canonical.as_array().validity().expect("the validity decodes");
    let read = |value: &[u8]| {
        if is_signed {
            BigInt::from_signed_bytes_le(value)
        } else {
            BigInt::from_bytes_le(Sign::Plus, value)
        }
    };
    bytes
        .chunks(width)
        .enumerate()
        .map(|(row, value)| validity.is_valid(row).then(|| read(value)))
        .collect()
}

/// Builds a canonical array, with the extremes of the storage under its nulls.
pub(crate) fn build(
    rows: &[Option<BigInt>],
    dtype: DecimalDType,
    storage: DecimalType,
    is_nullable: bool,
) -> DecimalArray {
    let half_range = BigInt::from(1) << (8 * storage.byte_width() - 1);
    let junk = [-&half_range, 0.into(), half_range - 1, (-1).into()];
    let values = rows
        .iter()
        .enumerate()
        .map(|(row, value)| value.as_ref().unwrap_or(&junk[row % junk.len()]));
    let bytes: Vec<u8> = values.flat_map(|value| bytes_of(value, storage.byte_width())).collect();
    let validity = if is_nullable {
        rows.iter().map(Option::is_some).collect()
    } else {
        Validity::NonNullable
    };
    DecimalArray::from_bytes(bytes.into(), storage, dtype, validity)
        .expect("the values fit the type")
}

impl Column {
    pub(crate) fn of(array: &ArrayRef) -> Self {
        let dtype = array
            .dtype()
            .as_exact_number()
            .or(is_uint256(array).then(|| dtype_of((76, 0))))
            .unwrap_or_else(|| panic!("{} is neither decimals nor integers", array.dtype()));
        Self { array: array.clone(), dtype, rows: rows_of(array) }
    }

    pub(crate) fn constant(value: Option<BigInt>, dtype: DecimalDType, len: usize) -> Self {
        let scalar = value.as_ref().map_or(Ok(DecimalScalar::null(dtype)), |value| {
            DecimalScalar::try_new(narrow(value), dtype)
        });
        Self {
            array: ConstantArray::new(scalar.expect("the constant fits"), len).into_array(),
            dtype,
            rows: vec![value; len],
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn exact(&self, row: usize) -> Option<Exact> {
        self.rows[row].as_ref().map(|value| Exact::new(value, self.dtype.scale().into()))
    }

    pub(crate) fn scalar(&self, row: usize) -> DecimalScalar {
        let valid = |value| {
            DecimalScalar::try_new(narrow(value), self.dtype)
                .expect("a valid row fits its precision")
        };
        self.rows[row].as_ref().map_or(DecimalScalar::null(self.dtype), valid)
    }

    pub(crate) fn title(&self) -> String {
        format!("{} {}", self.array.encoding().encoding_id(), self.array.dtype())
    }

    /// Asserts that an array has this column's type, nullability aside, and its values.
    pub(crate) fn assert_matches(&self, array: &ArrayRef, what: &str) {
        assert!(
            array.dtype().eq_ignore_nullability(self.array.dtype()),
            "{what} of {} gave {}",
            self.title(),
            array.dtype()
        );
        assert_rows(array, &self.rows, &format!("{what} of {}", self.title()));
    }
}

pub(crate) fn assert_rows(array: &ArrayRef, expected: &[Option<BigInt>], what: &str) {
    let rows = rows_of(array);
    assert_eq!(rows.len(), expected.len(), "the length of {what}");
    if let Some(row) = (0..rows.len()).find(|&row| rows[row] != expected[row]) {
        panic!(
            "{what} at level {}: row {row} is {:?}, not {:?}",
            SimdLevel::current(),
            rows[row],
            expected[row]
        );
    }
    // Later kernels choose their lanes by these bounds.
    crate::structure::check_blocks(array, expected, 0, what);
}

pub(crate) fn at_every_level(mut check: impl FnMut()) {
    SimdLevel::available().for_each(|level| level.scope(&mut check));
}

/// Asserts that a kernel gives the oracle's outcomes in `dtype`. If some rows fail, it must name the
/// first, and then give the others once the failing ones are null in `input`.
pub(crate) fn assert_outcomes(
    input: &ArrayRef,
    outcomes: &[Option<Outcome>],
    dtype: DecimalDType,
    what: &str,
    kernel: impl Fn(&ArrayRef) -> Result<ArrayRef>,
) {
    let failure = outcomes
        .iter()
        .enumerate()
        .find_map(|(row, outcome)| Some((*outcome.as_ref()?.as_ref().err()?, Some(row as u64))));
    let expected = Vec::from_iter(outcomes.iter().map(|outcome| outcome.clone()?.ok()));
    let sound_rows =
        Bitmap::from_iter(outcomes.iter().map(|outcome| !matches!(outcome, Some(Err(_)))));
    let sound = if failure.is_some() {
        input.mask(&sound_rows).expect("the array masks")
    } else {
        input.clone()
    };
    at_every_level(|| {
        if failure.is_some() {
            assert_eq!(
                kernel(input).err().map(|error| (error.kind(), error.row())),
                failure,
                "the error of {what}"
            );
        }
        let result = kernel(&sound).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert_eq!(result.dtype().as_decimal(), Some(dtype), "the type of {what}");
        assert_rows(&result, &expected, what);
    });
}

/// What a bound kernel has returned.
pub(crate) enum Ran {
    IntoNew(ArrayRef),
    IntoTarget(Validity),
}

/// Asserts that one bound kernel, run again and again, gives a null wherever the oracle fails, and
/// the oracle's value elsewhere. It is given a buffer to write to, or none.
pub(crate) fn assert_nulls_for_failures(
    outcomes: &[Option<Outcome>],
    dtype: DecimalDType,
    what: &str,
    mut kernel: impl FnMut(Option<&mut [i256]>) -> Result<Ran>,
) {
    let expected = Vec::from_iter(outcomes.iter().map(|outcome| outcome.clone()?.ok()));
    let what = format!("{what} with nulls for failures");
    let mut target = vec![i256::MIN; outcomes.len()];
    let mut check = |has_target: bool| {
        let ran = kernel(has_target.then_some(&mut target));
        let result = match ran.unwrap_or_else(|error| panic!("{what}: {error}")) {
            Ran::IntoNew(array) => array,
            Ran::IntoTarget(validity) => DecimalArray::try_new(target.clone(), dtype, validity)
                .expect("rows that fit")
                .into_array(),
        };
        assert!(result.dtype().is_nullable(), "the type of {what}");
        assert_rows(&result, &expected, &what);
    };
    check(true);
    if outcomes.iter().flatten().any(Outcome::is_err) {
        at_every_level(|| check(false));
    }
}
