//! The `decilane` command.

#![deny(unsafe_code)]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod arguments;
mod commands;
mod destination;
mod inspect;
mod key_list;
mod progress;
mod settings;
mod sql;
mod sql_clauses;
mod table;

use std::error::Error as _;
use std::io::{self, Write};
use std::process::ExitCode;

use decilane::{Error, SimdLevel};

use crate::arguments::Command;

const WRONG_CALL: u8 = 2;

fn main() -> ExitCode {
    let command = Command::from_arguments();
    if let Err(error) = SimdLevel::env_cap() {
        report(error);
        return ExitCode::from(WRONG_CALL);
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::tune();
    hide_caught_panics();
    match commands::run(command) {
        Err(error) if !is_closed_pipe(&error) => {
            // People count rows from one.
            report(error.offset_row(1));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn report(error: Error) {
    // If standard error is gone too, the exit status is all that is left to say.
    let _ = writeln!(io::stderr(), "error: {}", table::printable(&error.to_string()));
    for line in error.excerpt().unwrap_or_default().lines() {
        let _ = writeln!(io::stderr(), "    {line}");
    }
}

/// A reader such as `head` has seen enough, which is no error.
fn is_closed_pipe(error: &Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// arrow-rs panics on some damaged files, and the reader turns that into an error. Only a panic in
/// our own code is worth showing.
fn hide_caught_panics() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_none_or(|location| location.file().contains("decilane")) {
            show(panic);
        }
    }));
}
