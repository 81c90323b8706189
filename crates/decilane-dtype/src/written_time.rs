//! Times of day as people write them after a date, such as `T23:59:00.25Z` or ` 9:30 PM -0700`.

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A time of day.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WrittenTime {
    /// Since midnight.
    pub nanos: i64,
    /// The seconds by which it is ahead of UTC, if it says so.
    pub offset: Option<i32>,
    /// Whether it has two digits for its hour, on a clock of 24.
    pub is_iso: bool,
}

/// What is left of some text. A method that finds nothing takes nothing.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

/// Some digits.
#[derive(Clone, Copy)]
pub(crate) struct Digits {
    pub(crate) value: u32,
    pub(crate) len: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    /// Takes a word, in any letter case.
    pub(crate) fn take(&mut self, word: &str) -> bool {
        let next = self.0.split_at_checked(word.len());
        let found = next.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.inspect(|&(_, rest)| self.0 = rest).is_some()
    }

    /// Takes one to `most` digits.
    pub(crate) fn digits(&mut self, most: usize) -> Option<Digits> {
        let len = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..len)?;
        let value = digits.iter().fold(0, |value, digit| 10 * value + u32::from(digit - b'0'));
        (len > 0).then_some(Digits { value, len })
    }

    pub(crate) fn skip_spaces(&mut self) {
        // Some systems put a narrow space before `PM`.
        while self.take(" ") || self.take("\u{202f}") {}
    }

    fn sixtieths(&mut self) -> Option<u32> {
        self.digits(2).filter(|digits| digits.len == 2 && digits.value < 60).map(|two| two.value)
    }

    /// In nanoseconds. No digit after the ninth may count.
    fn fraction(&mut self) -> Option<i64> {
        if !self.take(".") && !self.take(",") {
            return Some(0);
        }
        let Digits { value, len } = self.digits(9)?;
        self.take_while(|&digit| digit == b'0');
        Some(i64::from(value) * 10i64.pow(9 - len as u32))
    }

    /// In seconds.
    fn signed_offset(&mut self) -> Option<i32> {
        let sign = if self.take("-") { -1 } else { self.take("+").then_some(1)? };
        let hours = self.digits(2).filter(|hours| hours.value < 24)?.value;
        let has_minutes = self.take(":") || !self.0.is_empty();
        let minutes = if has_minutes { self.sixtieths()? } else { 0 };
        Some(sign * (3600 * hours + 60 * minutes) as i32)
    }
}

impl WrittenTime {
    /// Reads all that follows a date.
    pub(crate) fn parse(mut text: Cursor<'_>) -> Option<Self> {
        if !text.take("T") && text.take_while(|byte| b", ".contains(byte)).is_empty() {
            return None;
        }
        let hours = text.digits(2)?;
        let minutes = text.take(":").then(|| text.sixtieths())??;
        let (seconds, fraction) =
            if text.take(":") { (text.sixtieths()?, text.fraction()?) } else { (0, 0) };
        text.skip_spaces();
        let half_day = ["am", "pm"].into_iter().position(|half| text.take(half));
        let hour = match (half_day, hours.value) {
            (None, hour @ 0..24) => hour,
            (Some(half), hour @ 1..=12) => hour % 12 + 12 * half as u32,
            _ => return None,
        };
        text.skip_spaces();
        let names_utc = ["UTC", "GMT", "Z"].into_iter().any(|name| text.take(name));
        let offset = match text.0 {
            [] => names_utc.then_some(0),
            _ => Some(text.signed_offset()?),
        };
        let whole_seconds = i64::from(3600 * hour + 60 * minutes + seconds);
        text.0.is_empty().then_some(Self {
            nanos: whole_seconds * NANOS_PER_SECOND + fraction,
            offset,
            is_iso: hours.len == 2 && half_day.is_none(),
        })
    }
}
