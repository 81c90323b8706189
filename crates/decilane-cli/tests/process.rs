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

/// Runs a line of shell in which `$0` is the command, and gives its exit status and all it printed.
fn shell(folder: &Path, line: &str) -> (Option<i32>, String) {
    let script = format!("exec 2>&1; {line}");
    let mut command = Command::new("sh");
    let done = command.args(["-c", &script, DECILANE]).current_dir(folder).output().unwrap();
    (done.status.code(), String::from_utf8(done.stdout).unwrap())
}

#[rstest]
fn any_format_is_read_from_a_pipe(
    #[values("csv", "parquet", "arrows", "arrow", "vortex")] format: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let line = format!(
        "printf 'x\\n1.5\\n2\\n' | $0 convert - file.{format}; mkfifo pipe.{format};
         cat file.{format} > pipe.{format} & $0 eval pipe.{format} 'sum(x) as x'"
    );
    assert_eq!(shell(folder.path(), &line), (Some(0), "x\n3.5\n".into()));
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = folder("out.csv");
    let (status, message) = shell(folder.path(), "chmod 444 out.csv; $0 convert long.csv out.csv");
    assert!(status == Some(1) && message.contains("out.csv: it is read-only"), "{message}");
    assert_untouched(folder.path(), "out.csv");
}

#[test]
fn a_link_is_followed_although_its_target_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let line = "mkdir inner; ln -s inner/next.csv out.csv; ln -s ../target.csv inner/next.csv;
        printf 'x\\n7\\n' | $0 convert - out.csv; readlink out.csv; cat target.csv";
    assert_eq!(shell(folder.path(), line), (Some(0), "inner/next.csv\nx\n7\n".into()));
    let line = "ln -s loop.csv loop.csv; $0 convert target.csv loop.csv";
    assert!(shell(folder.path(), line).1.contains("circle"));
}

/// Only root can hand the earlier file to another owner. For others, this checks its mode.
#[test]
fn a_replaced_file_keeps_its_owner_group_and_mode() {
    let folder = folder("out.csv");
    let line = "chown 4321:1234 out.csv 2>/dev/null; chmod 640 out.csv; stat -c '%u %g %a' out.csv";
    let earlier = shell(folder.path(), line);
    let line = "$0 eval long.csv 'count(*)' -o out.csv && stat -c '%u %g %a' out.csv";
    assert_eq!(shell(folder.path(), line), earlier);
}

/// Wherever the memory ends, in growing, merging or sorting, the outcome is a result or an error.
#[rstest]
fn groups_beyond_the_memory_are_an_error(#[values("number", "text")] key: &str) {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..1_000_000u64).map(|row| format!("{0},key {0}\n", row * 7_919_003));
    fs::write(folder.path().join("keys.csv"), format!("number,text\n{}", String::from_iter(rows)))
        .unwrap();
    assert_eq!(shell(folder.path(), "$0 convert keys.csv keys.arrow").0, Some(0));
    // The program itself takes far more with SQL than without.
    let starts_in = |megabytes: &u32| {
        shell(folder.path(), &format!("ulimit -v {megabytes}000; $0 --version")).0 == Some(0)
    };
    let of_program = (10..1000).step_by(10).find(starts_in).unwrap();
    let statuses = [130, 190, 250, 310, 2000].map(|more| {
        let megabytes = of_program + more;
        let query = format!("'sum(number)' 'max(text)' --group-by {key} --threads 2 -o out.arrow");
        let line = format!("ulimit -v {megabytes}000; $0 eval keys.arrow {query}");
        let (status, message) = shell(folder.path(), &line);
        let is_refused = status == Some(1) && message.starts_with("error: out of memory");
        assert!(status == Some(0) || is_refused, "{megabytes} MB: {message}");
        status
    });
    assert_eq!((statuses[0], statuses[4]), (Some(1), Some(0)));
}

#[test]
fn very_many_columns_need_little_memory() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        |prefix| Vec::from_iter((0..5000).map(|column| format!("{prefix}{column}"))).join(",");
    let text = format!("{}\n{}\n", line("c"), line(""));
    fs::write(folder.path().join("wide.csv"), &text).unwrap();
    let line = "ulimit -v 500000; $0 convert wide.csv wide.parquet --threads 2 &&
        $0 convert wide.parquet - --threads 2";
    assert_eq!(shell(folder.path(), line), (Some(0), text));
}

#[rstest]
fn any_format_goes_through_the_standard_streams(
    #[values("tsv", "csv.gz", "csv.zst", "parquet", "arrow", "vortex")] format: &str,
) {
    let line = format!(
        "printf 'x\\n1.5\\n2\\n' | $0 convert - - --output-format {format} | $0 eval - 'sum(x) as x' --format {format}"
    );
    assert_eq!(shell(Path::new("."), &line), (Some(0), "x\n3.5\n".into()));
}

/// Each expands to 400 MB.
#[rstest]
#[case("csv", "x,note\n", format!("1,{}\n", "n".repeat(97)), "x\n4000000\n")]
#[case("csv", "x\n1\n", format!("{}\n", " ".repeat(99)), "x\n1\n")]
#[case("jsonl", "", format!("{{\"x\":1,\"note\":\"{}\"}}\n", "n".repeat(82)), "x\n4000000\n")]
fn a_file_that_expands_a_thousandfold_needs_no_more_memory(
    #[case] format: &str,
    #[case] header: &str,
    #[case] row: String,
    #[case] total: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let frame = |text: &str| zstd::encode_all(text.as_bytes(), 9).unwrap();
    let bytes = [frame(header), frame(&row.repeat(40_000)).repeat(100)].concat();
    assert!(bytes.len() < 400_000, "{}", bytes.len());
    fs::write(folder.path().join(format!("in.{format}.zst")), bytes).unwrap();
    let line = format!(
        "ulimit -v 250000; ulimit -f 1000; $0 eval in.{format}.zst 'sum(x) as x' --threads 2"
    );
    assert_eq!(shell(folder.path(), &line), (Some(0), total.into()));
}

#[rstest]
fn more_files_are_read_than_may_be_open(#[values("csv", "csv.gz", "parquet")] format: &str) {
    let folder = tempfile::tempdir().unwrap();
    let line = format!(
        "mkdir all; printf 'x\\n0.5\\n' | $0 convert - one.{format};
         for n in $(seq 200); do cp one.{format} all/$n.{format}; done;
         ulimit -n 40; $0 eval all 'sum(x) as x' --threads 2"
    );
    assert_eq!(shell(folder.path(), &line), (Some(0), "x\n100.0\n".into()));
}

#[rstest]
fn a_pattern_without_quotes_is_told_so(
    #[values("eval *.csv 'sum(x)'", "inspect *.csv", "convert *.csv all.parquet")] call: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let (status, message) =
        shell(folder.path(), &format!("echo x > a.csv; echo x > b.csv; $0 {call}"));
    assert!(status != Some(0) && message.contains("put it in quotes"), "{message}");
}
