//! Time zones.

use chrono::{DateTime, FixedOffset, MappedLocalTime, Offset, TimeZone};
use chrono_tz::Tz;
use decilane_dtype::{Result, bail};

/// The zone of a timestamp, as Arrow names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    /// So many seconds ahead of UTC.
    Fixed(i32),
    /// One of the IANA database.
    Named(Tz),
}

impl Zone {
    /// Also the clock of a timestamp without a zone.
    pub const UTC: Self = Self::Fixed(0);

    /// Reads a name such as `Europe/Berlin`, or an offset such as `+05:30`.
    pub fn named(name: Option<&str>) -> Result<Self> {
        let Some(name) = name.filter(|name| !["UTC", "Etc/UTC", "Z"].contains(name)) else {
            return Ok(Self::UTC);
        };
        match (name.parse::<FixedOffset>(), name.parse()) {
            (Ok(offset), _) => Ok(Self::Fixed(offset.local_minus_utc())),
            (_, Ok(zone)) => Ok(Self::Named(zone)),
            _ => bail!(
                InvalidType,
                "there is no time zone `{name}`; a zone is UTC, a name such as Europe/Berlin, or an offset such as +05:30"
            ),
        }
    }

    /// The seconds by which its clocks are ahead at a second of UTC. `None` is beyond the calendar.
    pub(crate) fn offset_at(self, second: i64) -> Option<i32> {
        match self {
            Self::Fixed(offset) => Some(offset),
            Self::Named(zone) => {
                let moment = DateTime::from_timestamp(second, 0)?.naive_utc();
                Some(zone.offset_from_utc_datetime(&moment).fix().local_minus_utc())
            }
        }
    }

    /// The same while its clocks show a second. `None` if they skip that, or show it twice.
    pub fn offset_when_showing(self, second: i64) -> Option<i32> {
        match self {
            Self::Fixed(offset) => Some(offset),
            Self::Named(zone) => {
                let shown = DateTime::from_timestamp(second, 0)?.naive_utc();
                match zone.offset_from_local_datetime(&shown) {
                    MappedLocalTime::Single(offset) => Some(offset.fix().local_minus_utc()),
                    _ => None,
                }
            }
        }
    }
}
