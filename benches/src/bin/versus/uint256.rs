//! `uint256` beside `decimal(76,0)`, and its casts from hex and bytes.

use decilane::arrow::to_arrow;
use decilane::{
    Array, ArrayRef, CastOptions, CompareOp, ConstantArray, DecimalType, Result, Scalar, Utf8Array,
    cast, compare, sum,
};
use decilane_benches::Shape;

use crate::ROUNDS;
use crate::race::{Contender, Race};

const ROWS: usize = 65_536;

fn to(array: &ArrayRef, dtype: &str) -> Result<ArrayRef> {
    cast(array, &dtype.parse()?, CastOptions::new())
}

/// Results are compared by their digits.
fn contender(name: &'static str, run: impl Fn() -> Result<ArrayRef> + 'static) -> Contender {
    let digits = |result| to(&result, "utf8").and_then(|text| to_arrow(&text)).expect("text");
    Contender::new(name, move || run().ok(), digits).expect("no row fails")
}

fn amounts(digits: u32) -> Result<Vec<Scalar>> {
    let storage = DecimalType::I256;
    let shape = Shape { precision: 76, scale: 0, digits, null_share: 0.0, storage };
    let signed = shape.uniform(ROWS, 1).to_scalars()?;
    let dtype = "uint256".parse()?;
    signed.iter().map(|x| Scalar::parse(x.to_string().trim_start_matches('-'), &dtype)).collect()
}

fn races(digits: u32) -> Result<Vec<(&'static str, Race)>> {
    let values = amounts(digits)?;
    let unsigned = ArrayRef::from_scalars(values[0].dtype(), &values)?;
    let by_value = CastOptions::new().storage(decilane::ResultStorage::ByValue);
    let decimals = cast(&to(&unsigned, "utf8")?, &"decimal(76,0)".parse()?, by_value)?;
    let sides = [("uint256", unsigned.clone()), ("decimal(76,0)", decimals)];
    let sums = sides.clone().map(|(name, array)| {
        contender(name, move || Ok(ConstantArray::new(sum(&array)?, 1).into_array()))
    });
    let comparisons = sides.map(|(name, array)| {
        let bound = ConstantArray::new(array.scalar_at(0).expect("a row"), ROWS).into_array();
        contender(name, move || compare(&array, &bound, CompareOp::Lt))
    });

    let bytes = to(&unsigned, "binary")?;
    let words = to(&bytes, "utf8")?;
    let shortest = words
        .to_scalars()?
        .into_iter()
        .map(|word| Some(format!("0x{:0>1}", word.to_string()[2..].trim_start_matches('0'))));
    let shortest = Vec::from_iter(shortest);
    let shortest = Utf8Array::from_iter(shortest.iter().map(Option::as_deref)).into_array();
    let forms = [("32 bytes", bytes), ("64 hex digits", words), ("short hex", shortest)];
    let casts = forms.map(|(name, form)| contender(name, move || to(&form, "uint256")));
    let race = |title, contenders| (title, Race::new(contenders, ROWS, title));
    Ok(vec![
        race("Sum", sums.into()),
        race("Compare", comparisons.into()),
        race("Cast", casts.into()),
    ])
}

pub fn run() {
    println!("| Digits | Operation | ns per row |\n|--:|---|---|");
    for digits in [18, 27, 70] {
        let mut races = races(digits).expect("sound data");
        for _ in 0..ROUNDS {
            races.iter_mut().for_each(|(_, race)| race.round());
        }
        for (title, race) in races {
            let times =
                race.timings.iter().map(|each| format!("{} {:.2}", each.name, each.ns_per_row));
            println!("| {digits} | {title} | {} |", Vec::from_iter(times).join("; "));
        }
    }
}
