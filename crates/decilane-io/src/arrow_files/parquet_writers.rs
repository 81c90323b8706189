//! The programs whose Parquet statistics are known to be wrong.

use parquet::basic::Type;

/// ClickHouse compared the bytes of decimals as unsigned. This is the first release seen not to.
const MENDED_CLICKHOUSE: [u32; 2] = [25, 8];

/// What may be believed of a column's statistics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trust {
    Nothing,
    NullCounts,
    All,
}

pub(super) fn trust_in(created_by: &str, physical_type: Type) -> Trust {
    let is_bytes = matches!(physical_type, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    // Until version 2, Polars gave no version. It has had wrong bounds for decimals and unsigned
    // integers, and wrong counts of nulls. Before that it wrote through Arrow2.
    if created_by == "Polars" || created_by.starts_with("Arrow2") {
        return Trust::Nothing;
    }
    // parquet-cpp compared bytes as signed, until pyarrow 4 gave it another name.
    let misorders_bytes = created_by.starts_with("parquet-cpp version")
        || created_by.strip_prefix("ClickHouse").is_some_and(|rest| !is_mended_clickhouse(rest));
    if is_bytes && misorders_bytes { Trust::NullCounts } else { Trust::All }
}

fn is_mended_clickhouse(version: &str) -> bool {
    let numbers = version.split(|character: char| !character.is_ascii_digit());
    let numbers = Vec::from_iter(numbers.filter_map(|number| number.parse::<u32>().ok()));
    numbers[..] >= MENDED_CLICKHOUSE[..]
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Polars", Trust::Nothing)]
    #[case("Arrow2 - Native Rust implementation of Arrow", Trust::Nothing)]
    #[case("Polars (python) version 2.2.0", Trust::All)]
    #[case("ClickHouse", Trust::NullCounts)]
    #[case("ClickHouse v24.8.4.1-lts", Trust::NullCounts)]
    #[case("ClickHouse v25.8.2.1-lts", Trust::All)]
    #[case("ClickHouse version 26.11.1", Trust::All)]
    #[case("parquet-cpp version 1.5.1-SNAPSHOT", Trust::NullCounts)]
    #[case("parquet-cpp-arrow version 27.0.0", Trust::All)]
    fn decimals_in_bytes(#[case] created_by: &str, #[case] expected: Trust) {
        assert_eq!(trust_in(created_by, Type::FIXED_LEN_BYTE_ARRAY), expected);
    }
}
