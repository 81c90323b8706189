//! The command on Vortex files.

mod common;

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use common::{folder, run};
use rstest::rstest;

const PREVIEW: &str = "preview2026.11.0";

/// Rows numbered from 1, in which `wide` is the number times 10^30 and `zero` is 0 in row 25,000.
fn numbered() -> String {
    let row = |n: i32| format!("{n},{n}{:030}.5,{}\n", 0, n - 25_000);
    "n,wide,zero\n".to_owned() + &String::from_iter((1..=30_000).map(row))
}

#[rstest]
fn a_table_comes_back_as_it_went_in(
    #[values("core2025.05.0", "core2026.08.3", PREVIEW)] edition: &str,
    #[values(None, Some("--compact"))] compact: Option<&str>,
) {
    let (folder, text) =
        (folder(), "a,day,note\n-1.50,2026-01-31,é\n,,\"x,y\"\n7.00,1969-12-31,\n");
    let mut arguments = vec!["convert", "-", "t.vortex", "--edition", edition];
    arguments.extend(compact);
    assert_eq!(run(folder.path(), &arguments, text), (0, String::new()));
    assert_eq!(run(folder.path(), &["convert", "t.vortex", "-"], ""), (0, text.into()));
}

#[test]
fn a_pruned_scan_gives_the_right_total_and_names_the_row_in_the_file() {
    let folder = folder();
    let run = |arguments: &[&str], input| run(folder.path(), arguments, input);
    let table = numbered();
    assert_eq!(run(&["eval", "-", "*", "-o", "t.vortex", "--edition", PREVIEW], &table).0, 0);

    let total = run(&["eval", "t.vortex", "sum(wide) as s", "--where", "n > 29998"], "");
    assert_eq!(total, (0, format!("s\n59999{:030}.0\n", 1)));
    let (status, message) = run(&["eval", "t.vortex", "sum(n / zero)", "--where", "n > 20000"], "");
    assert!(status == 1 && message.contains("division by zero"), "{message}");
    assert!(message.contains("row 25000"), "{message}");
}

#[test]
fn two_columns_of_one_name_are_refused_since_vortex_would_read_the_first_twice() {
    let folder = folder();
    let (status, message) = run(folder.path(), &["convert", "-", "t.vortex"], "a,a\n1,3\n");
    assert!(status == 1 && message.contains("two columns called `a`"), "{message}");
    assert!(!folder.path().join("t.vortex").exists());
}

#[test]
fn a_wide_column_left_uncompressed_gets_one_line_with_the_flag() {
    let output = cargo_bin_cmd!("decilane")
        .current_dir(folder().path())
        .args(["convert", "-", "t.vortex"])
        .write_stdin(numbered())
        .assert();
    output.success().stderr(
        "note: core2026.08.3 leaves decimals beyond 64 bits uncompressed, here in `wide`; \
         --edition preview2026.11.0 compresses them\n",
    );
}

#[rstest]
#[case(&["convert", "ledger.csv", "t.parquet", "--compact"], "ends in .vortex")]
#[case(&["eval", "ledger.csv", "amount", "--edition", PREVIEW], "ends in .vortex")]
#[case(&["convert", "ledger.csv", "t.vortex", "--edition", "new"], "they are core2025.05.0, ")]
fn flags_that_cannot_apply_are_a_wrong_call(#[case] arguments: &[&str], #[case] cause: &str) {
    let folder = folder();
    let (status, message) = run(folder.path(), arguments, "");
    assert!(status == 2 && message.contains(cause), "{message}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn inspect_shows_ranges_and_for_vortex_the_storage() {
    let folder = folder();
    let report = |file, input| {
        let (status, report) = run(folder.path(), &["inspect", file], input);
        assert_eq!(status, 0);
        Vec::from_iter(report.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")))
    };
    let expected = [
        "3 rows, 2 columns",
        "",
        "column type nulls min max",
        "a decimal(3,2) 1 -1.50 7.00",
        "b utf8 0 x z",
    ];
    assert_eq!(report("-", "a,b\n7,y\n,z\n-1.50,x\n"), expected);

    run(folder.path(), &["convert", "-", "t.vortex", "--edition", PREVIEW], &numbered());
    let lines = report("t.vortex", "");
    assert_eq!(lines[0], "30000 rows, 3 columns, oldest edition: preview2026.11.0");
    let range = format!("wide decimal(36,1) 0 1{0:030}.5 30000{0:030}.5 ", 0);
    assert!(lines[4].starts_with(&range), "{}", lines[4]);
    assert!(lines[4].contains(" preview2026.11.0 decimal_byte_parts.v2("), "{}", lines[4]);
}

#[test]
fn a_cut_file_is_an_error_and_leaves_no_output() {
    let folder = folder();
    run(folder.path(), &["convert", "ledger.csv", "t.vortex"], "");
    let path = folder.path().join("t.vortex");
    let bytes = fs::read(&path).unwrap();
    fs::write(path, &bytes[..bytes.len() - 3]).unwrap();
    let (status, message) = run(folder.path(), &["convert", "t.vortex", "out.csv"], "");
    assert!(status == 1 && message.contains("t.vortex"), "{message}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}
