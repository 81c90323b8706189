//! What a `GroupsAccumulator` refuses, and what it holds. The conformance suite checks its values.

use decilane_array::dtype::{ErrorKind, Result};
use decilane_array::{
    Aggregate, Array, ArrayRef, DecimalArray, Emit, GroupsAccumulator, Utf8Array,
};

fn decimals(rows: &[&str], dtype: &str) -> ArrayRef {
    DecimalArray::parse(rows.iter().copied().map(Some), dtype.parse().unwrap())
        .unwrap()
        .into_array()
}

#[test]
fn bad_arguments_are_errors() -> Result<()> {
    let values = decimals(&["1", "2"], "decimal(9,2)");
    let mut sums = GroupsAccumulator::try_new(Aggregate::Sum, values.dtype())?;
    let mut maxima = GroupsAccumulator::try_new(Aggregate::Max, values.dtype())?;
    let errors = [
        sums.update(&values, &[0, 2], None, 2),
        sums.update(&values, &[0], None, 2),
        sums.retract(&values, &[0, 0], None, 1),
        sums.emit(Emit::First(9)).map(drop),
        sums.merge(std::slice::from_ref(&values), &[0, 0], 1),
        maxima.retract(&values, &[0, 0], None, 1),
    ];
    for error in errors {
        assert_eq!(error.unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    let other_type = sums.update(&decimals(&["1"], "decimal(9,3)"), &[0], None, 1);
    assert_eq!(other_type.unwrap_err().kind(), ErrorKind::InvalidType);
    Ok(())
}

#[test]
fn an_overflow_names_its_group_and_loses_nothing() -> Result<()> {
    let values = decimals(&["1", "9e75", "9e75"], "decimal(76,0)");
    let mut sums = GroupsAccumulator::try_new(Aggregate::Sum, values.dtype())?;
    sums.update(&values, &[0, 1, 1], None, 2)?;
    assert_eq!(sums.emit(Emit::All).unwrap_err().row(), Some(1));
    sums.retract(&values.slice(2..3)?, &[1], None, 2)?;
    assert_eq!(sums.emit(Emit::All)?.to_scalars()?, values.slice(0..2)?.to_scalars()?);
    Ok(())
}

#[test]
fn its_size_follows_its_groups() -> Result<()> {
    let (groups, text) = (1000, "x".repeat(500));
    let values = Utf8Array::from_iter(vec![Some(&*text); groups]).into_array();
    let mut maxima = GroupsAccumulator::try_new(Aggregate::Max, values.dtype())?;
    maxima.update(&values, &Vec::from_iter(0..groups), None, groups)?;
    assert!((500_000..600_000).contains(&maxima.size_in_bytes()));
    maxima.emit(Emit::First(groups / 2))?;
    assert!((250_000..350_000).contains(&maxima.size_in_bytes()));
    maxima.emit(Emit::All)?;
    assert!(maxima.size_in_bytes() < 2000);
    Ok(())
}

#[test]
fn a_window_cannot_let_go_of_a_row_that_it_never_had() -> Result<()> {
    use decilane_array::internal::AccumulatorInternals;

    let mut sum = decilane_array::Accumulator::try_new(Aggregate::Sum, &"decimal(5,2)".parse()?)?;
    sum.slide(None, false)?;
    assert_eq!(sum.slide(Some(7.into()), true).unwrap_err().kind(), ErrorKind::InvalidArgument);
    sum.slide(Some(7.into()), false)?;
    sum.slide(None, true)?;
    assert_eq!(sum.slide(None, true).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(sum.finish()?.to_string(), "0.07");
    Ok(())
}
