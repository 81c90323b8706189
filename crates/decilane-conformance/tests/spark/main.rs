//! Spark's type rules, against the answers that Spark gave to `answers.py`.

use decilane_array::{
    Accumulator, Aggregate, AggregateOptions, Array, ArrayRef, DecimalArray, binary_numeric,
};
use decilane_dtype::{NumericOp, NumericOptions, Result, Scalar, TypeRules};

fn column(dtype: &str, values: &str) -> ArrayRef {
    DecimalArray::parse(values.split(' ').map(Some), dtype.parse().unwrap()).unwrap().into_array()
}

fn compute(
    rules: TypeRules,
    operation: &str,
    lhs: ArrayRef,
    rhs: impl Fn() -> ArrayRef,
) -> Result<Scalar> {
    if let Some(op) = NumericOp::ALL.into_iter().find(|op| op.to_string() == operation) {
        let options = NumericOptions::new().type_rules(rules).null_on_failure();
        return binary_numeric(&lhs, &rhs(), op, options)?.scalar_at(0);
    }
    let aggregate = if operation == "sum" { Aggregate::Sum } else { Aggregate::Avg };
    let options = AggregateOptions::new().type_rules(rules).null_on_failure();
    let mut accumulator = Accumulator::with_options(aggregate, lhs.dtype(), options)?;
    accumulator.update(&lhs)?;
    accumulator.finish()
}

#[test]
fn types_and_values_are_sparks() {
    let lines = Vec::from_iter(include_str!("answers.tsv").lines().skip(1));
    assert!(lines.len() > 400);
    let differences = lines.iter().filter_map(|line| {
        let [loses_precision, operation, lhs_type, lhs, rhs_type, rhs, dtype, value] =
            Vec::from_iter(line.split('\t'))[..]
        else {
            panic!("{line}");
        };
        let rules = match loses_precision {
            "true" => TypeRules::spark(),
            _ => TypeRules::spark_without_precision_loss(),
        };
        let found =
            compute(rules, operation, column(lhs_type, lhs), || column(rhs_type, rhs)).unwrap();
        let found = format!("{} {found}", found.dtype());
        (found != format!("{dtype} {value}")).then(|| format!("{line} is {found}"))
    });
    assert_eq!(Vec::from_iter(differences).join("\n"), "");
}
