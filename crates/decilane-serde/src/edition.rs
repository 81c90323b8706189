//! Which ids a writer may use.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use decilane_dtype::{Error, Result, bail, error};

/// Vortex's editions, oldest first, with the ids of the arrays and layouts that each adds.
const EDITIONS: [(&str, &[&str]); 9] = [
    (
        "core2025.05.0",
        &[
            "fastlanes.bitpacked",
            "fastlanes.for",
            "vortex.alp",
            "vortex.alprd",
            "vortex.bool",
            "vortex.bytebool",
            "vortex.chunked",
            "vortex.constant",
            "vortex.datetimeparts",
            "vortex.decimal",
            "vortex.decimal_byte_parts",
            "vortex.dict",
            "vortex.ext",
            "vortex.flat",
            "vortex.fsst",
            "vortex.list",
            "vortex.null",
            "vortex.primitive",
            "vortex.runend",
            "vortex.sparse",
            "vortex.stats",
            "vortex.struct",
            "vortex.varbin",
            "vortex.varbinview",
            "vortex.zigzag",
        ],
    ),
    ("core2025.06.0", &["vortex.pco", "vortex.sequence", "vortex.zstd"]),
    (
        "core2025.10.0",
        &["fastlanes.rle", "vortex.fixed_size_list", "vortex.listview", "vortex.masked"],
    ),
    ("core2026.08.0", &["vortex.zoned"]),
    ("core2026.08.1", &["vortex.onpair"]),
    ("core2026.08.2", &["vortex.map"]),
    (DEFAULT, &["vortex.parquet.variant", "vortex.variant"]),
    ("preview2026.08.0", &["fastlanes.delta"]),
    ("preview2026.11.0", &["vortex.decimal_byte_parts.v2", "vortex.widen"]),
];

const DEFAULT: &str = "core2026.08.3";

/// A named set of wire ids that a writer may use, so that older readers open what it writes.
/// Readers take every id that they know, whatever its edition.
///
/// Parse one from its name. The default is `core2026.08.3`; a preview edition adds to that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edition {
    name: &'static str,
    ids: BTreeSet<&'static str>,
}

impl Edition {
    /// Every edition, oldest first. Each permits all that the ones before it do.
    pub fn all() -> impl Iterator<Item = Self> {
        EDITIONS.into_iter().scan(BTreeSet::new(), |ids, (name, added)| {
            ids.extend(added);
            Some(Self { name, ids: ids.clone() })
        })
    }

    /// The oldest edition that permits every one of some ids.
    pub fn oldest_covering(ids: &[impl AsRef<str>]) -> Option<Self> {
        Self::all().find(|edition| ids.iter().all(|id| edition.permits(id.as_ref())))
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether a writer may use an id.
    pub fn permits(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    /// The same edition with one more id, such as that of your own encoding.
    #[must_use]
    pub fn permitting(mut self, id: &'static str) -> Self {
        self.ids.insert(id);
        self
    }

    pub(crate) fn check(&self, id: &str) -> Result<()> {
        if self.permits(id) {
            return Ok(());
        }
        let error = error!(InvalidArgument, "the edition {self} does not permit `{id}`");
        Err(match Self::oldest_covering(&[id]) {
            Some(later) => error.with_hint(format_args!("it was added in {later}")),
            None => error.with_hint("add it with `Edition::permitting`"),
        })
    }
}

impl Default for Edition {
    fn default() -> Self {
        DEFAULT.parse().expect("the default is listed")
    }
}

impl FromStr for Edition {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::all().find(|edition| edition.name == name) {
            Some(edition) => Ok(edition),
            None => {
                let names = EDITIONS.map(|(name, _)| name).join(", ");
                bail!(InvalidArgument, "`{name}` is not an edition; they are {names}")
            }
        }
    }
}

impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
