//! The flags that are made from the library's lists of options.

use std::marker::PhantomData;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use decilane_io::internal::{READING, Setting, Settings, Takes, WRITING};

pub(crate) trait List {
    const SETTINGS: &'static [Setting];
}

pub(crate) struct Reading;
pub(crate) struct Writing;

impl List for Reading {
    const SETTINGS: &'static [Setting] = READING;
}

impl List for Writing {
    const SETTINGS: &'static [Setting] = WRITING;
}

/// What the flags of one list have set.
pub(crate) struct Flags<L> {
    pub(crate) settings: Settings,
    list: PhantomData<L>,
}

fn flag_for(setting: &'static Setting) -> Arg {
    let flag = Arg::new(setting.name).long(setting.name).help(setting.help);
    let flag = if setting.is_for_csv { flag.help_heading("CSV options") } else { flag };
    let check = |value: &str| match Settings::default().with(setting, value) {
        Ok(_) => Ok(value.to_owned()),
        Err(error) => Err(error.message().to_owned()),
    };
    match setting.takes {
        Takes::Nothing => flag.action(ArgAction::SetTrue),
        Takes::One(name) => flag.value_name(name).value_parser(check),
        // A marker may be such as `---` or `-999`.
        Takes::Several(name) => flag
            .value_name(name)
            .value_parser(check)
            .action(ArgAction::Append)
            .allow_hyphen_values(true),
    }
}

impl<L: List> Args for Flags<L> {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(L::SETTINGS.iter().map(flag_for))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<L: List> FromArgMatches for Flags<L> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Settings::default();
        for setting in L::SETTINGS {
            let values = match setting.takes {
                Takes::Nothing => Vec::from_iter(matches.get_flag(setting.name).then_some("")),
                _ => matches
                    .get_many::<String>(setting.name)
                    .into_iter()
                    .flatten()
                    .map(String::as_str)
                    .collect(),
            };
            for value in values {
                settings = settings.with(setting, value).expect("its parser has tried it");
            }
        }
        Ok(Self { settings, list: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
