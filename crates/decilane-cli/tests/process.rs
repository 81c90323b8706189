//! The command among pipes, signals and a full disk.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use rstest::rstest;
use tempfile::TempDir;

const DECILANE: &str = env!("CARGO_BIN_EXE_decilane");

/// With `long.csv`, and an earlier file under the output's name.
fn folder(output: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..400_000u64).map(|row| format!("{}.25\n", row * row % 1_000_003));
    fs::write(folder.path().join("long.csv"), format!("x\n{}", String::from_iter(rows))).unwrap();
    fs::write(folder.path().join(output), "earlier").unwrap();
    folder
}

fn assert_untouched(folder: &Path, output: &str) {
    assert_eq!(fs::read_to_string(folder.join(output)).unwrap(), "earlier");
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(names.filter(|name| name != "long.csv")), [output]);
}

/// A limit on a file's size stops the command halfway through its output: with an error, as a full
/// disk does, or with a signal that it does not catch, as a kill and Ctrl-C do.
#[rstest]
fn an_earlier_file_outlives_a_full_disk_and_a_kill(
    #[values("out.csv", "out.parquet", "out.arrow", "out.vortex")] output: &str,
    #[values(true, false)] is_killed: bool,
) {
    let folder = folder(output);
    let trap = if is_killed { "" } else { "trap '' XFSZ;" };
    let script =
        format!("{trap} ulimit -c 0; ulimit -f 100; exec \"$0\" convert long.csv {output}");
    let done =
        Command::new("sh").args(["-c", &script, DECILANE]).current_dir(&folder).output().unwrap();
    let message = String::from_utf8_lossy(&done.stderr);
    assert_eq!(done.status.code(), (!is_killed).then_some(1), "{message}");
    assert!(is_killed || message.contains("cannot write"), "{message}");
    // Only some file systems have files without a name.
    let has_unnamed_files = rustix::fs::open(
        folder.path(),
        rustix::fs::OFlags::TMPFILE | rustix::fs::OFlags::WRONLY,
        rustix::fs::Mode::RWXU,
    )
    .is_ok();
    match is_killed && !has_unnamed_files {
        true => assert_eq!(fs::read_to_string(folder.path().join(output)).unwrap(), "earlier"),
        false => assert_untouched(folder.path(), output),
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = folder("out.csv");
    let mut command = Command::new(DECILANE);
    command.args(["convert", "long.csv", "-"]).current_dir(&folder);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}
