//! Calls of the command with what they must print, from files of one JSON object a line.

use std::fs;
use std::io::Read;
use std::process::Output;

use assert_cmd::cargo::cargo_bin_cmd;
use encoding_rs::Encoding;
use flate2::read::GzEncoder;
use rstest::rstest;
use serde_json::Value;

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap()).collect()
}

/// The bytes of a file, compressed if its name says so.
fn stored(name: &str, text: &str, encoding: Option<&str>) -> Vec<u8> {
    let encoding = Encoding::for_label(encoding.unwrap_or("utf-8").as_bytes()).unwrap();
    let bytes = encoding.encode(text).0;
    let mut compressed = Vec::new();
    match name.rsplit('.').next() {
        Some("gz") => GzEncoder::new(&*bytes, Default::default())
            .read_to_end(&mut compressed)
            .map(|_| compressed)
            .unwrap(),
        Some("zst") => zstd::encode_all(&*bytes, 1).unwrap(),
        _ => bytes.into_owned(),
    }
}

fn call(case: &Value, more_arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in case["files"].as_object().unwrap() {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, stored(name, text.as_str().unwrap(), case["encoding"].as_str())).unwrap();
    }
    let mut command = cargo_bin_cmd!("decilane");
    command.current_dir(&folder).args(texts(&case["args"])).args(more_arguments).output().unwrap()
}

/// `stdout` is the whole output. `note` and `error` are words on standard error, which is otherwise
/// empty.
#[rstest]
#[case::formulas(include_str!("formulas.jsonl"))]
#[case::exports(include_str!("exports.jsonl"))]
#[case::readings(include_str!("readings.jsonl"))]
#[case::on_chain(include_str!("on-chain.jsonl"))]
#[case::tokens(include_str!("tokens.jsonl"))]
#[cfg_attr(feature = "sql", case::sql(include_str!("sql.jsonl")))]
#[cfg_attr(feature = "sql", case::queries(include_str!("queries.jsonl")))]
fn each_call_prints_what_it_must(#[case] lines: &str) {
    let cases = lines.lines().map(|line| line.parse::<Value>().unwrap());
    let failed = cases.filter(|case| std::panic::catch_unwind(|| check(case)).is_err());
    assert_eq!(Vec::from_iter(failed.map(|case| case["id"].to_string())), [""; 0]);
}

fn check(case: &Value) {
    let (id, done) = (&case["id"], call(case, &[]));
    let stderr = String::from_utf8(done.stderr).unwrap();
    let words = [texts(&case["note"]), texts(&case["error"])].concat();
    assert!(words.iter().all(|word| stderr.contains(word)), "{id}: {stderr}");
    assert_eq!(stderr.is_empty(), words.is_empty(), "{id}: {stderr}");
    assert_eq!(done.status.code(), Some(case.get("error").is_some().into()), "{id}: {stderr}");
    assert_eq!(
        String::from_utf8_lossy(&done.stdout),
        case["stdout"].as_str().unwrap_or(""),
        "{id}"
    );
    if case.get("note").is_some() {
        assert!(stderr.starts_with("note: ") && stderr.lines().count() == 1, "{id}: {stderr}");
        let quiet = call(case, &["--quiet"]);
        assert_eq!((quiet.stdout, quiet.stderr), (done.stdout, Vec::new()), "{id}");
    }
}
