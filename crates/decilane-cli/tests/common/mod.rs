use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

pub(crate) const LEDGER: &str = include_str!("../../../../docs/examples/ledger.csv");

pub(crate) fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ledger.csv"), LEDGER).unwrap();
    folder
}

/// The exit status, and standard output or else standard error.
pub(crate) fn run(folder: &Path, arguments: &[&str], input: &str) -> (i32, String) {
    let output = cargo_bin_cmd!("decilane")
        .current_dir(folder)
        .args(arguments)
        .write_stdin(input)
        .output()
        .unwrap();
    let (shown, other) = if output.status.success() {
        (output.stdout, output.stderr)
    } else {
        (output.stderr, output.stdout)
    };
    assert_eq!(String::from_utf8_lossy(&other), "");
    (output.status.code().unwrap(), String::from_utf8(shown).unwrap())
}
