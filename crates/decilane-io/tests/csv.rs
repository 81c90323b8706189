//! CSV as people save it.

use decilane_array::Batch;
use decilane_dtype::{ErrorKind, Result};
use decilane_io::{ScanOptions, TableReader, TableWriter, WriteOptions};
use rstest::rstest;

/// Each column as `name type: values`.
fn read(bytes: &[u8], options: &ScanOptions) -> Result<Vec<String>> {
    let scan = TableReader::from_csv(bytes)?.scan(options)?;
    let mut columns = Vec::from_iter(
        scan.schema().fields().iter().map(|field| format!("{} {}:", field.name(), field.dtype())),
    );
    for batch in scan {
        for (shown, column) in columns.iter_mut().zip(batch?.columns()) {
            shown.extend(column.to_scalars()?.iter().map(|value| format!(" {value}")));
        }
    }
    Ok(columns)
}

#[rstest]
#[case::clean("item,price\ntea,3.50\nrye,-12.05\n")]
#[case::no_last_line_end("item,price\ntea,3.50\nrye,-12.05")]
#[case::bom_and_crlf("\u{feff}item,price\r\ntea,3.50\r\nrye,-12.05\r\n")]
#[case::old_mac("item,price\rtea,3.50\rrye,-12.05\r")]
#[case::semicolons("item;price\ntea;3.50\nrye;-12.05\n")]
#[case::tabs("item\tprice\ntea\t3.50\nrye\t-12.05\n")]
#[case::quotes("\"item\",\"price\"\n\"tea\",\"3.50\"\n\"rye\",\"-12.05\"\n")]
#[case::spaces("item , price\n tea,  3.50 \nrye ,-12.05\n")]
#[case::empty_rows("\nitem,price\n\ntea,3.50\n,\n  \nrye,-12.05\n\n\n")]
#[case::title("Prices\n\nitem,price\ntea,3.50\nrye,-12.05\n")]
#[case::padded_title("Prices,\n,\nitem,price\ntea,3.50\nrye,-12.05\n")]
#[case::trailing_delimiter("item,price\ntea,3.50,\nrye,-12.05,\n")]
#[case::trailing_delimiters("item,price,\ntea,3.50,\nrye,-12.05,\n")]
#[case::title_and_decimal_commas("Prices\nitem;price\ntea;3,50\nrye;-12,05\n")]
#[case::exponents("item,price\ntea,+3.5\nrye,-1.205E1\n")]
fn every_spelling_gives_the_same_table(#[case] text: &str) {
    let expected = ["item utf8: tea rye", "price decimal(4,2): 3.50 -12.05"];
    assert_eq!(read(text.as_bytes(), &ScanOptions::new()).unwrap(), expected);
    let utf16 = Vec::from_iter(
        "\u{feff}"
            .encode_utf16()
            .chain(text.trim_start_matches('\u{feff}').encode_utf16())
            .flat_map(u16::to_le_bytes),
    );
    assert_eq!(read(&utf16, &ScanOptions::new()).unwrap(), expected);
}

#[rstest]
#[case("1 -9223372036854775808", "i64: 1 -9223372036854775808")]
#[case(
    "9223372036854775807 9223372036854775808",
    "decimal(19,0): 9223372036854775807 9223372036854775808"
)]
#[case("100 0.001", "decimal(6,3): 100.000 0.001")]
#[case("0.5 -0.25", "decimal(2,2): 0.50 -0.25")]
#[case("0.1000000000000000055511", "decimal(22,22): 0.1000000000000000055511")]
#[case("12 007", "utf8: 12 007")]
#[case("007 1.5", "decimal(2,1): 7.0 1.5")]
#[case("1 n/a", "utf8: 1 n/a")]
#[case("1,50 2,75", "decimal(3,2): 1.50 2.75")]
#[case("TRUE false", "bool: true false")]
#[case("2026-01-31 \"\"", "date: 2026-01-31 null")]
#[case("2026-02-31", "utf8: 2026-02-31")]
#[case("\"\"", "null: null")]
fn types_are_inferred(#[case] cells: &str, #[case] expected: &str) {
    let text = format!("x\n{}", cells.replace(' ', "\n"));
    assert_eq!(read(text.as_bytes(), &ScanOptions::new()).unwrap(), [format!("x {expected}")]);
}

#[rstest]
#[case("Account:,12345,\nitem,n,price\ntea,1,3.50\n", "price decimal(3,2): 3.50")]
#[case("item;price, EUR\ntea;3,50\n", "price, EUR decimal(3,2): 3.50")]
#[case("item,price,\ntea,3.50,late\n", "column3 utf8: late")]
fn the_header_is_found(#[case] text: &str, #[case] last_column: &str) {
    assert_eq!(read(text.as_bytes(), &ScanOptions::new()).unwrap().last().unwrap(), last_column);
}

#[test]
fn a_first_fraction_may_come_late() {
    let text = format!("x\n{}0.25\n", "7\n".repeat(300_000));
    let batches = TableReader::from_csv(text.as_bytes())
        .unwrap()
        .scan(&ScanOptions::new())
        .unwrap()
        .collect::<Result<Vec<_>>>()
        .unwrap();
    assert_eq!(batches.iter().map(Batch::len).sum::<usize>(), 300_001);
    let last = batches.last().unwrap();
    assert_eq!(last.columns()[0].scalar_at(last.len() - 1).unwrap().to_string(), "0.25");
    assert_eq!(batches[0].columns()[0].scalar_at(0).unwrap().to_string(), "7.00");

    let error =
        read(text.as_bytes(), &ScanOptions::new().dtype("X", "decimal(9,1)".parse().unwrap()))
            .unwrap_err();
    assert_eq!(
        (error.kind(), error.column(), error.row()),
        (ErrorKind::Overflow, Some("x"), Some(300_000))
    );
    assert!(error.message().contains("`round`"), "{error}");
}

#[rstest]
#[case(b"", "is empty")]
#[case(b"a,b\n1,2\n3\n", "line 3 of the input has 1 cells")]
#[case(b"a,b\r\n\r\n\"x\ny\",2\r\n1,2,3\r\n", "line 5 of the input has 3 cells")]
#[case(b"a,b\n1,2\n3,\"open\n4,5\n", "a quote in the record at line 3")]
#[case(b"a,b\ncaf\xe9,2\n", "column `a`, row 0: the text is not UTF-8")]
#[case(
    b"a\n1\n115792089237316195423570985008687907853269984665640564039457584007913129639935\n",
    "the limit is 76"
)]
fn faults_are_named(#[case] bytes: &[u8], #[case] mention: &str) {
    let error = read(bytes, &ScanOptions::new()).unwrap_err().to_string();
    assert!(error.contains(mention), "{error}");
}

#[test]
fn columns_that_are_not_read_may_hold_anything() {
    assert_eq!(
        read(b"a,b\ncaf\xe9,2\n", &ScanOptions::new().columns(["B", "b"])).unwrap(),
        ["b i64: 2"]
    );
}

#[rstest]
#[case(false, "'=x,n\n'=1+1,-5\n\"a,\"\"b\"\"\",\n\"\",\n'-3,1\n")]
#[case(true, "=x,n\n=1+1,-5\n\"a,\"\"b\"\"\",\n\"\",\n-3,1\n")]
fn text_stays_text_and_rows_of_nulls_survive(#[case] verbatim: bool, #[case] expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let scan = TableReader::from_csv(&b"=x,n\n=1+1,-5\n\"a,\"\"b\"\"\",\n\"\",\n-3,1\n"[..])
        .unwrap()
        .scan(&ScanOptions::new())
        .unwrap();
    let mut writer =
        TableWriter::create(&path, scan.schema(), &WriteOptions::new().verbatim(verbatim)).unwrap();
    scan.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    writer.finish().unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
}
