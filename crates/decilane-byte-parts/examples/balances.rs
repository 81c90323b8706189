//! Token balances as byte parts, on which kernels run as they are.

use decilane_array::dtype::{CompareOp, DecimalScalar, Result};
use decilane_array::{Array, BoolArray, ConstantArray, DecimalArray, compare, sum};
use decilane_byte_parts::DecimalByteParts;

fn main() -> Result<()> {
    let wei = "decimal(76,18)".parse()?;
    let balances = DecimalArray::parse([Some("1e40"), None, Some("-0.25"), Some("12.5")], wei)?;
    let parts = DecimalByteParts::encode(&balances)?;
    println!("an MSP and {} lower parts", parts.lower_parts().len());

    let parts = parts.into_array();
    let zero = ConstantArray::new(DecimalScalar::parse("0", wei)?, parts.len()).into_array();
    let is_positive = compare(&parts, &zero, CompareOp::Gt)?.execute::<BoolArray>()?;
    let total = sum(&parts.filter(&is_positive.true_rows())?)?;
    println!("{total}");
    assert_eq!(total.to_string(), format!("1{}12.5{}", "0".repeat(38), "0".repeat(17)));
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
