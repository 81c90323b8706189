//! The keywords that are made from the library's lists of options.

use decilane::Result;
use decilane_dtype::{bail, error};
use decilane_io::internal::{READING, Setting, Settings, Takes, WRITING};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::errors::{Exception, Outcome};

/// The options that apply to text in any table.
const FOR_TABLES: [&str; 5] = ["decimal-mark", "date-format", "null", "ignore-units", "negative"];

pub(crate) struct Options {
    pub(crate) settings: Settings,
    /// One that was given, and that only a file can have.
    for_files: Option<&'static Setting>,
}

fn keyword_of(setting: &Setting) -> String {
    setting.name.replace('-', "_")
}

/// The keywords for reading, and those for writing.
#[pyfunction]
pub(crate) fn option_names() -> [Vec<String>; 2] {
    [READING, WRITING].map(|list| list.iter().map(keyword_of).collect())
}

/// An error that arose while a whole request is converted would lose its class.
#[pyfunction]
pub(crate) fn check_options(given: &Bound<'_, PyAny>) -> PyResult<()> {
    Options::of(given).map(drop)
}

impl Options {
    /// Takes a dict by keyword, in which `None` is the default.
    pub(crate) fn of(given: &Bound<'_, PyAny>) -> PyResult<Self> {
        let given = given.cast::<PyDict>()?;
        let mut options = Self { settings: Settings::default(), for_files: None };
        for setting in READING.iter().chain(WRITING) {
            let value = given.get_item(keyword_of(setting))?.filter(|value| !value.is_none());
            for text in
                value.map(|value| texts_of(setting, &value)).transpose()?.unwrap_or_default()
            {
                options.settings =
                    options.settings.with(setting, &text).map_err(Exception::from)?;
                let is_for_input = READING.iter().any(|each| each.name == setting.name);
                if is_for_input && !FOR_TABLES.contains(&setting.name) {
                    options.for_files = Some(setting);
                }
            }
        }
        Ok(options)
    }

    pub(crate) fn check_for_table(&self) -> Result<()> {
        match self.for_files {
            Some(setting) if setting.is_for_csv => {
                bail!(
                    InvalidArgument,
                    "options such as `{}` are for CSV files",
                    keyword_of(setting)
                )
            }
            Some(setting) => bail!(InvalidArgument, "`{}` is for files", keyword_of(setting)),
            None => Ok(()),
        }
    }
}

/// The values that a flag would be given.
fn texts_of(setting: &Setting, value: &Bound<'_, PyAny>) -> Outcome<Vec<String>> {
    let one = |text| vec![text];
    let (texts, expected) = match setting.takes {
        Takes::Nothing => {
            (value.extract::<bool>().map(|is_on| vec![String::new(); is_on.into()]), "a bool")
        }
        Takes::One("N") => (value.extract::<i128>().map(|count| one(count.to_string())), "an int"),
        Takes::Several(_) if !value.is_instance_of::<PyString>() => (
            value.try_iter().and_then(|items| items.map(|item| item?.extract()).collect()),
            "a str, or several",
        ),
        _ => (value.extract().map(one), "a str"),
    };
    let shown = value.repr()?;
    Ok(texts
        .map_err(|_| error!(InvalidType, "`{}` is {expected}, not {shown}", keyword_of(setting)))?)
}
