//! Time zones.

use chrono::FixedOffset;
use decilane_dtype::{Result, bail};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

/// The zone of a timestamp, as Arrow names it.
#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    /// So many seconds ahead of UTC.
    Fixed(i32),
    /// One of the IANA database.
    Named(TimeZone),
}

impl Zone {
    /// Also the clock of a timestamp without a zone.
    pub const UTC: Self = Self::Fixed(0);

    /// Reads a name such as `Europe/Berlin`, or an offset such as `+05:30`.
    pub fn named(name: Option<&str>) -> Result<Self> {
        let Some(name) = name.filter(|name| !["UTC", "Etc/UTC", "Z"].contains(name)) else {
            return Ok(Self::UTC);
        };
        match (name.parse::<FixedOffset>(), TimeZone::get(name)) {
            (Ok(offset), _) => Ok(Self::Fixed(offset.local_minus_utc())),
            (_, Ok(zone)) => Ok(Self::Named(zone)),
            _ => bail!(
                InvalidType,
                "there is no time zone `{name}`; a zone is UTC, a name such as Europe/Berlin, or an offset such as +05:30"
            ),
        }
    }

    /// The seconds by which its clocks are ahead at a second of UTC. `None` is beyond the calendar.
    pub(crate) fn offset_at(&self, second: i64) -> Option<i32> {
        match self {
            Self::Fixed(offset) => Some(*offset),
            Self::Named(zone) => {
                Some(zone.to_offset(Timestamp::from_second(second).ok()?).seconds())
            }
        }
    }

    /// The same while its clocks show a second. `None` if they skip that, or show it twice.
    pub fn offset_when_showing(&self, second: i64) -> Option<i32> {
        let Self::Named(zone) = self else {
            return self.offset_at(second);
        };
        let shown = Offset::UTC.to_datetime(Timestamp::from_second(second).ok()?);
        match zone.to_ambiguous_timestamp(shown).offset() {
            AmbiguousOffset::Unambiguous { offset } => Some(offset.seconds()),
            _ => None,
        }
    }
}
