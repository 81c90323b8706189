//! The command, as a user runs it.

mod common;

use std::fs;

use common::{LEDGER, folder, run};
use rstest::rstest;

#[test]
fn the_ledger_example() {
    // 103.12 + 1.65 + 240.02 - 15.50 + 0.08 + 19012.35 + 0.12; five of the seven are ties.
    let arguments = ["eval", "ledger.csv", "sum(round(amount * rate, 2, 'half_even')) as tax"];
    assert_eq!(run(folder().path(), &arguments, ""), (0, "tax\n19341.84\n".into()));
}

#[test]
fn the_header_may_be_on_a_given_line() {
    let arguments = ["eval", "-", "sum(x) as total", "--header-line", "2"];
    assert_eq!(run(folder().path(), &arguments, "From,May\nid,x\na,7\n"), (0, "total\n7\n".into()));
}

#[test]
fn totals_are_not_summed_twice() {
    let (text, sum) = ("id,x\na,3\nb,4\nTotal,7\n", ["eval", "-", "sum(x) as x"]);
    let (status, message) = run(folder().path(), &sum, text);
    assert!(status == 1 && message.contains("--footer-rows 1"), "{message}");
    let skipping = [&sum[..], &["--footer-rows", "1"]].concat();
    assert_eq!(run(folder().path(), &skipping, text), (0, "x\n7\n".into()));
}

#[test]
fn text_is_guarded_behind_spaces_too() {
    let arguments = ["convert", "-", "-", "--type", "x=utf8"];
    assert_eq!(run(folder().path(), &arguments, "x\n =1\n"), (0, "x\n\"' =1\"\n".into()));
}

#[test]
fn filters_types_and_standard_input() {
    let arguments = [
        "eval",
        "-",
        "--where",
        "date < '2026-01-10'",
        "--type",
        "amount=decimal(12,3)",
        "--",
        "-amount as due",
        "ACCOUNT",
    ];
    assert_eq!(
        run(folder().path(), &arguments, LEDGER),
        (0, "due,account\n-1250.000,sales\n-19.990,sales\n".into())
    );
    assert_eq!(
        run(folder().path(), &["eval", "-", "sum(a)", "count(*)", "--where", "b = 'x'"], "a,b\n"),
        (0, "sum(a),count(*)\n,0\n".into())
    );
}

#[rstest]
fn every_format_round_trips(#[values("parquet", "arrow", "arrows", "tsv", "csv")] extension: &str) {
    let (folder, name) = (folder(), format!("table.{extension}"));
    let wide = format!("-{}.{}", "9".repeat(58), "9".repeat(18));
    let table = format!("wide,n,text,day,flag,none\n{wide},1,\"a,b\",2026-01-31,true,\n,,é,,,\n");
    assert_eq!(run(folder.path(), &["convert", "-", &name, "--quiet"], &table).0, 0);
    assert_eq!(run(folder.path(), &["convert", &name, "-"], ""), (0, table));
    assert_eq!(run(folder.path(), &["eval", &name, "count(*)"], ""), (0, "count(*)\n2\n".into()));

    // Onto the input itself, and with a negative scale, which Parquet lacks.
    assert_eq!(
        run(folder.path(), &["eval", &name, "round(n * 1250, -2) as n", "-o", &name], "").0,
        0
    );
    assert_eq!(run(folder.path(), &["eval", &name, "*"], ""), (0, "n\n1300\n\"\"\n".into()));
}

#[rstest]
#[case(&["amount / (rate - 0.05) as x"], "division by zero in column `x`, row 3: 4800.50 / 0.0000")]
#[case(&["cast(amount as decimal(6,2))"], "overflow in column `amount`, row 6: 98765.43 does not fit decimal(6,2)")]
#[case(&["amount", "--type", "amount=decimal(9,1)"], "column `amount`, row 2: 19.99 would lose digits")]
#[case(&["amount", "--type", "amount=decimal(77,1)"], "invalid type in column `amount`")]
#[case(&["amount", "--type", "total=i64"], "there is no column `total`")]
#[case(&["amount", "--type", "amount=i64"], "row 2: 19.99 is no value of i64")]
#[case(&["sum(account)"], "invalid type in column `account`, row 1: utf8 is not an exact number")]
#[case(&["sum(account)"], "the column is text because \"sales\" is not a number")]
#[case(&["account > date"], "utf8 and date do not go together")]
#[case(&["timestamp(9) '2026-01-31 00:00:00.5'::timestamp(0)"], "finer than timestamp(s)")]
#[case(&["sum(amonut)"], "did you mean `amount`?")]
#[case(&["amount +"], "parse error")]
fn errors_name_their_cause_and_leave_the_output_alone(
    #[case] arguments: &[&str],
    #[case] mention: &str,
    #[values("out.csv", "out.parquet")] output: &str,
) {
    let folder = folder();
    fs::write(folder.path().join(output), "earlier").unwrap();
    let (status, message) =
        run(folder.path(), &[&["eval", "ledger.csv", "-o", output], arguments].concat(), "");
    assert!(status == 1 && message.contains(mention), "{status}: {message}");
    assert_eq!(fs::read_to_string(folder.path().join(output)).unwrap(), "earlier");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[rstest]
#[case(&["eval", "missing.csv", "a"], 1, "cannot open missing.csv")]
#[case(&["convert", "ledger.csv", "ledger.xlsx"], 1, "cannot tell the format of ledger.xlsx")]
#[case(&["convert", "ledger.csv", "missing/out.csv"], 1, "cannot write missing/out.csv")]
#[case(&["eval", "ledger.csv"], 2, "<EXPR>")]
#[case(&["eval", "ledger.csv", "amount", "--type", "amount"], 2, "COL=TYPE")]
fn wrong_files_and_wrong_calls(
    #[case] arguments: &[&str],
    #[case] expected: i32,
    #[case] mention: &str,
) {
    let (status, message) = run(folder().path(), arguments, "");
    assert!(status == expected && message.contains(mention), "{status}: {message}");
}

#[test]
fn a_string_may_be_finer_than_the_timestamps_beside_it() {
    let (folder, table) = (folder(), "t\n2026-01-31 12:00:00\n2026-01-31 12:00:01\n");
    run(folder.path(), &["convert", "-", "t.vortex", "--type", "t=timestamp(s)"], table);
    let arguments = ["eval", "t.vortex", "count(*) as n", "--where", "t < '2026-01-31 12:00:00.5'"];
    assert_eq!(run(folder.path(), &arguments, ""), (0, "n\n1\n".into()));
}

#[test]
fn a_stream_cut_inside_the_start_of_a_message_is_an_error() {
    let folder = folder();
    run(folder.path(), &["convert", "ledger.csv", "cut.arrows"], "");
    let whole = fs::read(folder.path().join("cut.arrows")).unwrap();
    // The last eight bytes mark the end, and begin as another message would.
    for missing in 1..8 {
        fs::write(folder.path().join("cut.arrows"), &whole[..whole.len() - missing]).unwrap();
        assert_eq!(run(folder.path(), &["eval", "cut.arrows", "count(*)"], "").0, 1, "{missing}");
    }
}

#[rstest]
fn a_cut_file_is_an_error(#[values("cut.parquet", "cut.arrow")] name: &str) {
    let folder = folder();
    run(folder.path(), &["convert", "ledger.csv", name], "");
    let whole = fs::read(folder.path().join(name)).unwrap();
    for len in [0, 5, whole.len() / 2, whole.len() - 1] {
        fs::write(folder.path().join(name), &whole[..len]).unwrap();
        let (status, message) = run(folder.path(), &["convert", name, "-"], "");
        assert!(status == 1 && message.contains(name), "{status}: {message}");
    }
}

#[test]
fn groups_come_first_and_sorted() {
    let input = "\"a, b\",c,x\nq,2,1.5\np,,2\nq,2,0.25\nq,10,\n";
    let arguments = ["eval", "-", "sum(x) as total", "--group-by", "\"a, b\", c", "--threads", "3"];
    let expected = "\"a, b\",c,total\np,,2.00\nq,2,1.75\nq,10,\n";
    assert_eq!(run(folder().path(), &arguments, input), (0, expected.into()));
    for wrong in [["--group-by", "c,"], ["--threads", "0"]] {
        assert_eq!(
            run(folder().path(), &[&["eval", "-", "count(*)"], &wrong[..]].concat(), input).0,
            2
        );
    }
}

#[rstest]
fn threads_change_no_byte_of_a_file(#[values("csv", "parquet", "arrow", "vortex")] format: &str) {
    let rows = (0..300_000u64)
        .map(|row| format!("{row},{}.{:02},n{}\n", row * row % 9973, row % 100, row % 7));
    let (folder, input) = (folder(), format!("id,amount,name\n{}", String::from_iter(rows)));
    let files = ["1", "5"].map(|threads| {
        let name = format!("{threads}.{format}");
        let run = |arguments: &[&str], input| {
            run(folder.path(), &[arguments, &["--threads", threads]].concat(), input)
        };
        assert_eq!(run(&["convert", "-", &name], &input), (0, String::new()));
        assert!(run(&["convert", &name, "-"], "") == (0, input.clone()));
        let (status, error) =
            run(&["eval", &name, "sum(1 / (id % 70000))", "--where", "id > 100000"], "");
        assert!(status == 1 && error.contains("row 140001"), "{error}");
        fs::read(folder.path().join(name)).unwrap()
    });
    assert!(files[0] == files[1]);
}

#[test]
fn the_first_bad_cell_is_named_whatever_its_column() {
    let arguments = ["convert", "-", "-", "--type", "a=i64", "--type", "b=i64"];
    let (status, error) = run(folder().path(), &arguments, "a,b\n1,1\n2,1x\n3x,1\n");
    assert!(status == 1 && error.contains("`b`, row 2"), "{error}");
}

#[rstest]
#[case::in_a_string("s in ('a)', 'b') as k,g", "k,g,t\nfalse,p,4\ntrue,p,3\n")]
#[case::in_a_name("net (CHF,g", "net (CHF,g,t\nx,p,7\n")]
#[case::in_two_names("net (CHF,g)", "net (CHF,g),t\nx,q,7\n")]
#[case::in_a_call("\"g)\",coalesce(g,s) as k", "g),k,t\nq,p,7\n")]
fn a_parenthesis_in_a_key_needs_no_partner(#[case] keys: &str, #[case] totals: &str) {
    let arguments = ["eval", "-", "sum(n) as t", "--group-by", keys];
    let text = "s,net (CHF,g,g),n\na),x,p,q,1\nb,x,p,q,2\nc,x,p,q,4\n";
    assert_eq!(run(folder().path(), &arguments, text), (0, totals.into()));
}

#[test]
fn an_expression_may_be_in_a_file() {
    let folder = folder();
    let list = Vec::from_iter((0..20_000).map(|number| format!("'id{number}'"))).join(",\r\n");
    fs::write(folder.path().join("listed.sql"), format!("\u{feff}id in ({list})\r\n")).unwrap();
    fs::write(folder.path().join("total.sql"), "sum(x) as total\n").unwrap();
    let (arguments, text) =
        (["eval", "-", "@total.sql", "--where", "@listed.sql"], "id,x\nid7,2\nid20000,3\n");
    assert_eq!(run(folder.path(), &arguments, text), (0, "total\n2\n".into()));
    let (status, message) = run(folder.path(), &["eval", "-", "@absent.sql"], text);
    assert!(
        status == 1 && message.contains("cannot read an expression from absent.sql"),
        "{message}"
    );
}

#[test]
fn wide_parquet_gets_a_note_unless_it_is_narrowed() {
    let folder = folder();
    let write = |more: &[&str]| {
        let arguments = ["eval", "-", "x", "round(x, -1) as tens", "-o", "out.parquet"];
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("decilane");
        command.current_dir(&folder).args(arguments).args(["--type", "x=decimal(40,2)"]).args(more);
        let done = command.write_stdin("x\n1.50\n1250.00\n").output().unwrap();
        (done.status.code().unwrap(), String::from_utf8(done.stderr).unwrap())
    };
    let types = || run(folder.path(), &["inspect", "out.parquet"], "").1;
    let (status, note) = write(&[]);
    assert!(status == 0 && note.starts_with("note: `x` and 1 more have"), "{note}");

    assert_eq!(write(&["--max-precision", "38"]), (0, String::new()));
    assert!(types().contains("decimal(38,2)") && types().contains("decimal(38,0)"), "{}", types());
    let rows = run(folder.path(), &["convert", "out.parquet", "-"], "");
    assert_eq!(rows, (0, "x,tens\n1.50,0\n1250.00,1250\n".into()));

    let (status, message) = write(&["--max-precision", "5"]);
    assert!(status == 1 && message.contains("column `x`, row 2"), "{message}");
    assert!(types().contains("decimal(38,2)"));
    assert_eq!(write(&["--max-precision", "77"]).0, 2);
}

#[test]
fn a_narrowed_outputs_rows_count_across_batches() {
    let text = format!("x\n{}100\n", "1\n".repeat(200_000));
    let arguments = ["convert", "-", "out.csv", "--type", "x=uint256", "--max-precision", "2"];
    let (status, message) = run(folder().path(), &arguments, &text);
    assert!(status == 1 && message.contains("row 200001"), "{message}");
}

#[rstest]
#[case(&["sum(amount) as total", "--group-by", "account", "--order-by", "total desc", "--limit", "1", "--where", "amount > 0"], "account,total\nservices,103565.93\n")]
#[case(&["year(date) as y", "count(*) as n", "--group-by", "y", "--having", "count(*) > 1"], "y,n\n2026,8\n")]
#[case(&["amount", "--where", "account = 'sales' or false", "--where", "amount < 99", "--limit", "1"], "amount\n19.99\n")]
fn a_clause_of_sql_is_shown_as_that(#[case] arguments: &[&str], #[case] expected: &str) {
    let folder = folder();
    let (status, message) = run(folder.path(), &[&["eval", "ledger.csv"], arguments].concat(), "");
    let call = shlex::split(message.lines().last().unwrap()).unwrap();
    assert_eq!((status, &call[..2]), (2, &["decilane", "sql"].map(String::from)[..]), "{message}");
    if cfg!(feature = "sql") {
        assert_eq!(run(folder.path(), &["sql", &call[2]], ""), (0, expected.into()));
    }
}

#[test]
fn a_short_year_lies_between_1969_and_2068() {
    let text = "day\n31/12/68\n01/01/69\n";
    let years = run(folder().path(), &["eval", "-", "year(day) as year"], text);
    assert_eq!(years, (0, "year\n2068\n1969\n".into()));
}
