//! Bytes and numbers in hex, such as `0x0de0b6b3`.

use crate::{Error, Result, bail, error, u256};

const PREFIX: &[u8; 2] = b"0x";
const MAX_NUMBER_DIGITS: usize = 64;

/// What follows the `0x` of some text, without the spaces around it.
#[inline]
pub fn digits_of(text: &[u8]) -> Option<&[u8]> {
    match text.trim_ascii() {
        [b'0', b'x' | b'X', digits @ ..] => Some(digits),
        _ => None,
    }
}

/// The number that some digits spell.
#[inline]
pub fn to_u256(digits: &[u8]) -> Result<u256> {
    let mut bytes = [0; 32];
    let decoded = match digits.len() {
        MAX_NUMBER_DIGITS => const_hex::decode_to_slice(digits, &mut bytes),
        len @ 1..MAX_NUMBER_DIGITS => {
            let mut padded = [b'0'; MAX_NUMBER_DIGITS];
            padded[MAX_NUMBER_DIGITS - len..].copy_from_slice(digits);
            const_hex::decode_to_slice(padded, &mut bytes)
        }
        _ => return Err(no_number(digits)),
    };
    // The library would skip a second prefix, and then find too few digits.
    decoded.map(|()| u256::from_be_bytes(bytes)).map_err(|_| no_number(digits))
}

#[cold]
fn no_number(digits: &[u8]) -> Error {
    bad_digit(digits).unwrap_or_else(|| match digits.len() {
        0 => error!(Parse, "0x has no digits, and so is no number"),
        len => error!(
            Overflow,
            "0x{} has {len} hex digits, and a uint256 has at most {MAX_NUMBER_DIGITS}",
            shown(digits)
        ),
    })
}

fn bad_digit(digits: &[u8]) -> Option<Error> {
    let text = String::from_utf8_lossy(digits);
    let bad = text.chars().find(|digit| !digit.is_ascii_hexdigit())?;
    Some(error!(Parse, "{bad:?} in 0x{} is no hex digit", shown(digits)))
}

fn shown(digits: &[u8]) -> String {
    format!("{:.100}", String::from_utf8_lossy(digits))
}

/// Appends the bytes that some text spells, or else nothing.
pub fn decode_into(text: &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    let Some(digits) = digits_of(text) else {
        bail!(Parse, "{:?} is not bytes in hex, such as 0x00ab", shown(text));
    };
    let start = bytes.len();
    bytes.resize(start + digits.len() / 2, 0);
    const_hex::decode_to_slice(digits, &mut bytes[start..]).map_err(|_| {
        bytes.truncate(start);
        let odd = || error!(Parse, "0x{} has an odd number of hex digits", shown(digits));
        bad_digit(digits).unwrap_or_else(odd)
    })
}

/// Appends `0x`, and two digits in lower case for each byte.
pub fn encode_into(bytes: &[u8], text: &mut Vec<u8>) {
    text.extend_from_slice(PREFIX);
    let start = text.len();
    text.resize(start + 2 * bytes.len(), 0);
    const_hex::encode_to_slice(bytes, &mut text[start..]).expect("there is room for the digits");
}
