//! Single values: the tax on an invoice, and the total split three ways.

use decilane_dtype::{DecimalScalar, NumericOp, NumericOptions, Result, Rounding};

fn main() -> Result<()> {
    let (net, rate): (DecimalScalar, DecimalScalar) = ("1250.00".parse()?, "0.0825".parse()?);
    let cents = NumericOptions::new().scale(2).rounding(Rounding::HalfEven);

    let tax = net.checked_binary_numeric(&rate, NumericOp::Mul, cents)?;
    let gross = net.checked_binary_numeric(&tax, NumericOp::Add, cents)?;
    let share = gross.checked_binary_numeric(&3.into(), NumericOp::Div, cents)?;
    println!("{net} + {tax} = {gross}, or {share} each");
    assert_eq!([tax, gross, share].map(|value| value.to_string()), ["103.12", "1353.12", "451.04"]);
    assert_eq!(share.compare(&gross), Some(std::cmp::Ordering::Less));

    let too_narrow = gross.cast("decimal(5,2)".parse()?, Rounding::HalfEven);
    println!("{}", too_narrow.unwrap_err());
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
