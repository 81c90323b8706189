//! The commands in the manual and in `--help`, run as they are written.

#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Whether it succeeded, and all that it printed.
fn run(line: &str, folder: &Path) -> (bool, String) {
    let script = format!("decilane() {{ \"$0\" \"$@\"; }}; {line} 2>&1");
    let mut command = Command::new("sh");
    let done = command
        .args(["-c", &script, env!("CARGO_BIN_EXE_decilane")])
        .current_dir(folder)
        .output()
        .unwrap();
    (done.status.success(), String::from_utf8(done.stdout).unwrap())
}

/// A command goes on while its double quote is open.
fn command_and_output(block: &str) -> (&str, &str) {
    let mut ends = block.match_indices('\n').map(|(end, _)| end);
    let end = ends.find(|&end| block[..end].matches('"').count().is_multiple_of(2)).unwrap();
    (&block[..end], &block[end + 1..])
}

fn can_run(line: &str) -> bool {
    cfg!(feature = "sql") || !line.contains("decilane sql ")
}

#[test]
fn each_console_block_prints_what_it_shows() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(format!("{ROOT}/docs"), folder.path().join("docs")).unwrap();
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let pages = pages.chain([Path::new(ROOT).join("README.md")]);
    let text = String::from_iter(pages.map(|path| fs::read_to_string(path).unwrap()));
    let blocks = text.split("```console\n$ ").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let blocks = Vec::from_iter(blocks.map(command_and_output).filter(|(line, _)| can_run(line)));
    assert!(blocks.len() >= 4);
    for (line, expected) in blocks {
        assert_eq!(run(line, folder.path()).1, expected, "{line}");
    }
}

#[cfg(not(feature = "sql"))]
#[test]
fn without_sql_the_command_says_how_to_get_it() {
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let install = readme.lines().find(|line| line.starts_with("cargo install")).unwrap();
    let (succeeded, output) = run("decilane sql 'select 1'", Path::new(ROOT));
    assert!(!succeeded && output.contains(install), "{output}");
}

#[test]
fn the_first_command_of_the_readme() {
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let arguments =
        readme.lines().find_map(|line| line.strip_prefix("cargo run --profile quick -- ")).unwrap();
    assert_eq!(
        run(&format!("decilane {arguments}"), Path::new(ROOT)),
        (true, "tax\n19341.84\n".into())
    );
    assert!(readme.contains("`19341.84`"));
}

#[test]
fn the_examples_in_the_help_succeed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::copy(format!("{ROOT}/docs/examples/ledger.csv"), folder.join("ledger.csv")).unwrap();
    fs::create_dir(folder.join("bank")).unwrap();
    fs::copy(format!("{ROOT}/docs/examples/bank/january.csv"), folder.join("bank/1.csv")).unwrap();
    for command in ["", "eval", "sql", "convert", "inspect"] {
        let help = run(&format!("decilane {command} --help"), folder).1;
        let examples = Vec::from_iter(help.lines().filter(|line| line.starts_with("  decilane ")));
        assert!(!examples.is_empty(), "{help}");
        assert!(help.lines().count() <= 45 && help.lines().all(|line| line.len() <= 100), "{help}");
        for example in examples.into_iter().filter(|example| can_run(example)) {
            let (succeeded, output) = run(example, folder);
            assert!(succeeded, "{example}: {output}");
        }
    }
}
