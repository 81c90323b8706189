//! The options of reading and writing, by name. The command's flags and Python's keywords are made
//! from these lists, so neither can lack one.

use std::path::Path;

use decilane_dtype::{Result, bail, error};

use crate::format::Format;
use crate::{OpenOptions, ScanOptions, WriteOptions};

/// All options of one call.
#[derive(Clone, Default)]
pub struct Settings {
    /// For the input.
    pub open: OpenOptions,
    /// For the input.
    pub scan: ScanOptions,
    /// For the output.
    pub write: WriteOptions,
}

/// What a setting is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    /// It is a switch.
    Nothing,
    /// A value, which the help calls so.
    One(&'static str),
    /// Any number of them.
    Several(&'static str),
}

/// One option.
pub struct Setting {
    /// As a flag, without its dashes in front.
    pub name: &'static str,
    /// Its value.
    pub takes: Takes,
    /// Whether only CSV has it.
    pub is_for_csv: bool,
    /// One short line.
    pub help: &'static str,
    apply: fn(Settings, &str) -> Result<Settings>,
}

/// The options of the input.
pub const READING: &[Setting] = &[
    Setting {
        name: "format",
        takes: Takes::One("FORMAT"),
        is_for_csv: false,
        help: "The format of a pipe or an odd name, such as csv.gz",
        apply: |all, name| Ok(Settings { open: all.open.format(name)?, ..all }),
    },
    Setting {
        name: "decimal-mark",
        takes: Takes::One("MARK"),
        is_for_csv: false,
        help: "`point` or `comma`, in numbers that are read from text",
        apply: |all, mark| Ok(Settings { scan: all.scan.decimal_mark(mark.parse()?), ..all }),
    },
    Setting {
        name: "date-format",
        takes: Takes::One("FORMAT"),
        is_for_csv: false,
        help: "day-first, month-first, year-first, or such as %d/%m/%Y",
        apply: |all, format| Ok(Settings { scan: all.scan.date_format(format)?, ..all }),
    },
    Setting {
        name: "null",
        takes: Takes::Several("TEXT"),
        is_for_csv: false,
        help: "What stands for a missing number or date, beside N/A",
        apply: |all, marker| Ok(Settings { scan: all.scan.null(marker), ..all }),
    },
    Setting {
        name: "ignore-units",
        takes: Takes::Nothing,
        is_for_csv: false,
        help: "Let a column of numbers mix currencies or units",
        apply: |all, _| Ok(Settings { scan: all.scan.ignore_units(true), ..all }),
    },
    Setting {
        name: "negative",
        takes: Takes::One("SIDE"),
        is_for_csv: false,
        help: "Whether `dr` or `cr` beside an amount makes it negative",
        apply: |all, side| Ok(Settings { scan: all.scan.negative(side.parse()?), ..all }),
    },
    Setting {
        name: "encoding",
        takes: Takes::One("LABEL"),
        is_for_csv: true,
        help: "The encoding, such as windows-1252 [default: utf-8]",
        apply: |all, label| Ok(Settings { open: all.open.encoding(label)?, ..all }),
    },
    Setting {
        name: "delimiter",
        takes: Takes::One("SIGN"),
        is_for_csv: true,
        help: "What stands between the cells, such as ';' or `tab`",
        apply: |all, sign| Ok(Settings { open: all.open.delimiter(delimiter(sign)?)?, ..all }),
    },
    Setting {
        name: "header-line",
        takes: Takes::One("N"),
        is_for_csv: true,
        help: "The line that has the column names",
        apply: |all, line| {
            let line =
                line.parse().map_err(|_| error!(InvalidArgument, "lines are counted from 1"))?;
            Ok(Settings { open: all.open.header_line(line)?, ..all })
        },
    },
    Setting {
        name: "no-header",
        takes: Takes::Nothing,
        is_for_csv: true,
        help: "The first line is data; the columns are column1, ...",
        apply: |all, _| Ok(Settings { open: all.open.no_header(true), ..all }),
    },
    Setting {
        name: "short-rows",
        takes: Takes::Nothing,
        is_for_csv: true,
        help: "Take the cells that a row lacks at its end for nulls",
        apply: |all, _| Ok(Settings { open: all.open.short_rows(true), ..all }),
    },
    Setting {
        name: "footer-rows",
        takes: Takes::One("N"),
        is_for_csv: true,
        help: "Skip the last N rows; 0 keeps a row of totals",
        apply: |all, count| {
            let no_count = |_| {
                error!(InvalidArgument, "the footer's rows are a count, which cannot be negative")
            };
            Ok(Settings { open: all.open.footer_rows(count.parse().map_err(no_count)?), ..all })
        },
    },
];

/// The options of the output, but for those of Vortex.
pub const WRITING: &[Setting] = &[
    Setting {
        name: "output-format",
        takes: Takes::One("FORMAT"),
        is_for_csv: false,
        help: "The format to write, whatever the name of the output",
        apply: |all, name| Ok(Settings { write: all.write.format(name)?, ..all }),
    },
    Setting {
        name: "max-precision",
        takes: Takes::One("N"),
        is_for_csv: false,
        help: "Narrow decimals exactly to N digits; 38 suits DuckDB and Polars",
        apply: |all, digits| {
            Ok(Settings { write: all.write.max_precision(digits.parse().unwrap_or(0))?, ..all })
        },
    },
    Setting {
        name: "output-delimiter",
        takes: Takes::One("SIGN"),
        is_for_csv: true,
        help: "What to write between the cells",
        apply: |all, sign| Ok(Settings { write: all.write.delimiter(delimiter(sign)?)?, ..all }),
    },
    Setting {
        name: "output-decimal-mark",
        takes: Takes::One("MARK"),
        is_for_csv: true,
        help: "`comma` writes 1,50, and `;` between the cells",
        apply: |all, mark| Ok(Settings { write: all.write.decimal_mark(mark.parse()?), ..all }),
    },
    Setting {
        name: "bom",
        takes: Takes::Nothing,
        is_for_csv: true,
        help: "Start with a byte-order mark, which Excel needs for UTF-8",
        apply: |all, _| Ok(Settings { write: all.write.byte_order_mark(true), ..all }),
    },
    Setting {
        name: "verbatim",
        takes: Takes::Nothing,
        is_for_csv: true,
        help: "Write text as it is, even if a spreadsheet would run it",
        apply: |all, _| Ok(Settings { write: all.write.verbatim(true), ..all }),
    },
];

impl Settings {
    /// Sets an option. A switch ignores the value.
    pub fn with(self, setting: &Setting, value: &str) -> Result<Self> {
        (setting.apply)(self, value)
    }

    /// Whether an output of this name is a Vortex file.
    pub fn writes_vortex(&self, path: Option<&Path>) -> bool {
        let by_name = || Format::of(path?, "output-format").ok();
        self.write.format.or_else(by_name) == Some(Format::Vortex)
    }
}

fn delimiter(name: &str) -> Result<char> {
    let sign = match name.to_ascii_lowercase().as_str() {
        "tab" | "\\t" => Ok('\t'),
        "comma" => Ok(','),
        "semicolon" => Ok(';'),
        "pipe" => Ok('|'),
        "space" => Ok(' '),
        _ => name.parse(),
    };
    match sign {
        Ok(sign) => Ok(sign),
        Err(_) => {
            bail!(InvalidArgument, "a delimiter is one sign such as `;`, or `tab`, not {name:?}")
        }
    }
}
