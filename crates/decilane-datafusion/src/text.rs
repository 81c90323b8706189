//! Pieces of our expression language.
//!
//! A formula travels in a plan as text, in which every operand is a name in double quotes.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use decilane_dtype::{DType, Scalar};

use crate::arrays::import_scalar;
use crate::types::{dtype_of, is_uint256};

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn cast_to(text: &str, data_type: &DataType) -> Option<String> {
    Some(format!("cast({text} as {})", dtype_of(data_type).ok()?))
}

/// A constant, in whatever type its digits give it. A float has none.
pub(crate) fn constant(value: &ScalarValue) -> Option<String> {
    let scalar = import_scalar(value).ok()?;
    let shown = scalar.to_string();
    Some(match scalar.dtype() {
        _ if scalar.is_null() => "null".to_owned(),
        DType::Bool(_) => shown,
        DType::Utf8(_) | DType::Binary(_) => string(&shown),
        dtype if dtype.is_float() => return None,
        dtype if dtype.is_temporal() => {
            Scalar::parse(&shown, dtype).ok().filter(|again| again.value() == scalar.value())?;
            match dtype {
                DType::Date(_) => format!("date {}", string(&shown)),
                _ => cast_to(&string(&shown), &value.data_type())?,
            }
        }
        _ => number(&scalar, shown),
    })
}

fn number(scalar: &Scalar, shown: String) -> String {
    let digits = match scalar.as_decimal().filter(|decimal| decimal.dtype().scale() < 0) {
        // Written out, it might have more than 76 digits.
        Some(decimal) => format!(
            "{}e{}",
            decimal.unscaled().unwrap_or_default(),
            decimal.dtype().scale().unsigned_abs()
        ),
        None => shown,
    };
    if digits.starts_with('-') { format!("({digits})") } else { digits }
}

/// A constant in a formula. One that was cast to a decimal keeps that type.
pub(crate) fn constant_operand(value: &ScalarValue) -> Option<String> {
    let (text, data_type) = (constant(value)?, value.data_type());
    let has_own_type = match data_type.is_decimal() {
        true => import_scalar(value).ok()?.as_decimal().is_some_and(|decimal| {
            let digits = decimal.unscaled().unwrap_or_default().to_string();
            let needed = digits.trim_start_matches('-').len() as i32;
            needed.max(decimal.dtype().scale().into()) == i32::from(decimal.dtype().precision())
        }),
        false => !is_uint256(&data_type) && (!value.is_null() || data_type.is_null()),
    };
    if has_own_type { Some(text) } else { cast_to(&text, &data_type) }
}

/// The text with something else in place of each operand.
pub(crate) fn replace_operands(text: &str, mut replacement: impl FnMut(&str) -> String) -> String {
    let (mut replaced, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['"', '\'']) {
        let (before, from_quote) = rest.split_at(start);
        let (token, after) = from_quote.split_at(quoted_len(from_quote));
        replaced.push_str(before);
        match token.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')) {
            Some(name) if !after.starts_with('(') => {
                replaced.push_str(&replacement(&name.replace("\"\"", "\"")));
            }
            _ => replaced.push_str(token),
        }
        rest = after;
    }
    replaced + rest
}

/// The length of the name or string with which a text starts. A quote inside it is doubled.
fn quoted_len(text: &str) -> usize {
    let quote = &text[..1];
    let mut len = 0;
    while text[len..].starts_with(quote) {
        let Some(inner) = text[len + 1..].find(quote) else {
            return text.len();
        };
        len += inner + 2;
    }
    len
}

/// The names of the operands, each where it first appears. That is the order of the arguments.
pub(crate) fn operand_names(text: &str) -> Vec<String> {
    let mut names = Vec::<String>::new();
    replace_operands(text, |name| {
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
        String::new()
    });
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_are_told_from_strings_and_functions() {
        let text = r#""f"("a""b" + "c", 'it''s "x"') * "a""b""#;
        assert_eq!(operand_names(text), ["a\"b", "c"]);
        assert_eq!(replace_operands(text, str::to_uppercase), r#""f"(A"B + C, 'it''s "x"') * A"B"#);
    }
}
