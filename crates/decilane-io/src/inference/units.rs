//! What may stand beside a number: a currency, a code such as `CHF`, `%`, or `DR` and `CR`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use decilane_dtype::{Error, Result, bail};

const CODE_LEN: RangeInclusive<usize> = 3..=5;

/// The codes of ISO 4217.
const CURRENCIES: &str = "\
    AED AFN ALL AMD AOA ARS AUD AWG AZN BAM BBD BDT BHD BIF BMD BND BOB BOV BRL BSD BTN BWP BYN \
    BZD CAD CDF CHE CHF CHW CLF CLP CNY COP COU CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR \
    FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY \
    KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU \
    MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON \
    RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP \
    TRY TTD TWD TZS UAH UGX USD USN UYI UYU UYW UZS VED VES VND VUV WST XAD XAF XAG XAU XBA XBB \
    XBC XBD XCD XCG XDR XOF XPD XPF XPT XSU XTS XUA XXX YER ZAR ZMW ZWG";

/// What `DR` or `CR` beside an amount stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LedgerSide {
    /// `DR`.
    Debit,
    /// `CR`.
    Credit,
}

impl LedgerSide {
    fn marked_by(letters: &str) -> Option<Self> {
        let is = |mark| letters.eq_ignore_ascii_case(mark);
        is("dr").then_some(Self::Debit).or(is("cr").then_some(Self::Credit))
    }
}

/// Reads `dr` or `cr`.
impl FromStr for LedgerSide {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::marked_by(name.trim()) {
            Some(side) => Ok(side),
            None => bail!(InvalidArgument, "the negative side is `dr` or `cr`, not {name:?}"),
        }
    }
}

/// How readily text passes for numbers. Currency signs always do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leniency {
    /// The column is only carried, so any other unit, and a marker such as `N/A`, leave it text.
    None,
    /// It is ranked, as text may be too. So `INV1001` and `SKU 12` are names.
    Tentative,
    Full,
}

/// What stands beside one number.
#[derive(Clone, Copy, Default)]
pub(super) struct Units<'a> {
    pub(super) currency: &'a str,
    /// Letters, or a percent sign.
    pub(super) code: &'a str,
    /// Whether no space sets the code off.
    is_glued: bool,
    pub(super) side: Option<LedgerSide>,
}

impl<'a> Units<'a> {
    /// That in which the amount is, or empty.
    pub(super) fn unit(&self) -> &'a str {
        if self.code.is_empty() { self.currency } else { self.code }
    }

    /// Whether they would make a name of a whole number, as in `INV1001` or `SKU 12`.
    pub(super) fn may_name(&self, cell: &str) -> bool {
        let number = cell.strip_prefix(self.code).filter(|_| !self.code.is_empty());
        let is_numbered = number
            .is_some_and(|number| number.trim_start().bytes().all(|byte| byte.is_ascii_digit()));
        let is_currency = || self.code.len() == 3 && CURRENCIES.contains(self.code);
        self.is_glued || (is_numbered && !self.is_percent() && !is_currency())
    }

    pub(super) fn is_percent(&self) -> bool {
        self.code == "%"
    }

    pub(super) fn need_leniency(&self) -> bool {
        !self.code.is_empty() || self.side.is_some()
    }

    /// Takes one that it lacks from either end of some text, and returns the rest.
    pub(super) fn take(&mut self, text: &'a str) -> Option<&'a str> {
        if let Some((currency, rest)) = split_currency(text).filter(|_| self.currency.is_empty()) {
            self.currency = currency;
            return Some(rest);
        }
        let percentage = text.strip_suffix('%').or(text.strip_prefix('%'));
        if let Some(rest) = percentage.filter(|_| self.code.is_empty()) {
            self.code = "%";
            return Some(rest);
        }
        let is_letter = |character: char| character.is_ascii_alphabetic();
        let (head, tail) = (text.trim_end_matches(is_letter), text.trim_start_matches(is_letter));
        (self.take_letters(&text[head.len()..], head))
            .or_else(|| self.take_letters(&text[..text.len() - tail.len()], tail))
    }

    fn take_letters(&mut self, letters: &'a str, rest: &'a str) -> Option<&'a str> {
        let is_code = CODE_LEN.contains(&letters.len())
            && letters.bytes().all(|letter| letter.is_ascii_uppercase())
            && letters != "DEBIT";
        match LedgerSide::marked_by(letters) {
            Some(side) if self.side.is_none() => self.side = Some(side),
            None if is_code && self.code.is_empty() => self.code = letters,
            _ => return None,
        }
        self.is_glued = rest.trim().len() == rest.len();
        Some(rest)
    }
}

/// Takes a sign such as `€` from either end, or one such as `R$` from the start.
fn split_currency(text: &str) -> Option<(&str, &str)> {
    let is_currency = |character| matches!(character, '$' | '¢'..='¥' | '֏' | '৳' | '฿' | '៛' | '₠'..='⃀' | '﷼' | '＄' | '￡' | '￥' | '￦');
    let letters = text.bytes().take(2).take_while(u8::is_ascii_uppercase).count();
    let after =
        text[letters..].strip_prefix(|first| is_currency(first) && (letters == 0 || first == '$'));
    match after {
        Some(rest) => Some((&text[..text.len() - rest.len()], rest)),
        None => text.strip_suffix(is_currency).map(|rest| (&text[rest.len()..], rest)),
    }
}

/// The rest of a cell that starts or ends with a sign or a code. `%` is none, since it changes the value.
#[inline]
pub(super) fn without_currency<'a>(cell: &'a [u8], currency: &str) -> Option<&'a [u8]> {
    let currency = Some(currency.as_bytes()).filter(|&currency| !matches!(currency, b"" | b"%"))?;
    // Such as `R$`, which has to come first.
    let may_follow = currency.len() == 1 || !currency.ends_with(b"$");
    let rest =
        cell.strip_suffix(currency).filter(|_| may_follow).or_else(|| cell.strip_prefix(currency));
    Some(rest?.trim_ascii())
}
