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
#[case::spaces_around_quotes("item, \"price\"\n \"tea\" , \"3.50\"\nrye,\t\"-12.05\" \n")]
#[case::title_with_a_comma("Prices, May\n\nitem,price\ntea,3.50\nrye,-12.05\n")]
#[case::title_blocks("Shop\n2026\n\nPrices\n\nitem,price\ntea,3.50\nrye,-12.05\n")]
#[case::double_spaced("Prices\r\r\nitem,price\r\r\ntea,3.50\r\r\nrye,-12.05\r\r\n")]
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
#[case("1.5 1.25", "decimal(3,2): 1.50 1.25")]
#[case("0.5 -0.25", "decimal(2,2): 0.50 -0.25")]
#[case("0.1000000000000000055511", "decimal(22,22): 0.1000000000000000055511")]
#[case("12 007", "utf8: 12 007")]
#[case("1E5 007", "utf8: 1E5 007")]
#[case("(1,5) 2,5", "decimal(2,1): -1.5 2.5")]
#[case("($1,234.50) $2,000.00", "decimal(6,2): -1234.50 2000.00")]
#[case("\"1\"2 5\"", "utf8: \"1\"2 5\"")]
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
#[case("Name:;Bob\nBalance:;9,00\nitem;n;price\ntea;1;3,50\n", "price decimal(3,2): 3.50")]
#[case("Name;Bob\nBalance;9,00\n\nitem;n;price\ntea;1;3,50\n", "price decimal(3,2): 3.50")]
#[case("Sales\nname,2025,2026\nBob,1,2\n", "2026 i64: 2")]
#[case("a|b\n1,5|x,y\n2,5|z,w\n", "b utf8: x,y z,w")]
#[case("Sales\n\namount\n1\n2\n", "amount i64: 1 2")]
#[case("Sales\nname,city,amount\nBob,Paris,\n", "amount null: null")]
#[case("\"net\nprice\";n\n3,50;1\n", "n i64: 1")]
#[case("name\nLee, Ann, Dr\nPoe, Ed, Jr\n", "name utf8: Lee, Ann, Dr Poe, Ed, Jr")]
#[case("id,amount,\na,1,\nc,d,e\nf,3,\n", "column3 utf8: null e null")]
#[case("amount\n1\n2\n\nTotal\n3\n", "amount utf8: 1 2 Total 3")]
#[case("id,amount\n\nBob,n/a\nAl,2\n", "amount utf8: n/a 2")]
fn the_header_is_found(#[case] text: &str, #[case] last_column: &str) {
    assert_eq!(read(text.as_bytes(), &ScanOptions::new()).unwrap().last().unwrap(), last_column);
}

#[rstest]
#[case("id,amount\na,100\nid,amount,note\nc,1,x\n")]
#[case("id,amount\na,100\n\nid,amount,note\nc,1,x\n")]
#[case("a,b\n1,2\n\nx,y,z\n1,2,3\n")]
#[case("id,amount\na,100\nSmith, John,n/a\nDoe, Jane,5\n")]
fn rows_are_not_taken_for_titles(#[case] text: &str) {
    let error = read(text.as_bytes(), &ScanOptions::new()).unwrap_err().to_string();
    assert!(error.contains("but the header has 2") && error.contains("--header-line"), "{error}");
}

#[test]
fn the_line_of_the_header_can_be_given() {
    let text = "From,May\r\n\r\n5\" wide,\"open\r\nid;n\r\nx;2\r\n";
    let open = |line| TableReader::from_csv(text.as_bytes())?.header_line(line);
    assert_eq!(open(4).unwrap().column_names(), ["id", "n"]);
    assert_eq!(
        open(4).unwrap().scan(&ScanOptions::new()).unwrap().next().unwrap().unwrap().len(),
        1
    );
    assert!(open(6).err().unwrap().message().contains("ends before line 6"));
    assert!(open(0).is_err());
}

fn amounts_above(text: &str, footer_rows: u64) -> Result<Vec<String>> {
    let reader = TableReader::from_csv(text.as_bytes())?.footer_rows(footer_rows)?;
    let mut amounts = Vec::new();
    for batch in reader.scan(&ScanOptions::new())? {
        amounts.extend(batch?.column("amount")?.to_scalars()?.iter().map(ToString::to_string));
    }
    Ok(amounts)
}

#[rstest]
#[case("id,note,amount\na,x,1\nb,y,2\nTotal,,3\n", 4)]
#[case("id,note,amount\r\n1,x,1\r\n2,y,2\r\n,,\r\n, GRAND TOTAL: ,3\r\n\r\n,,\r\n", 5)]
#[case("Kasse\n\nid;amount\na;1\nb;2\n\"Summe\";3", 6)]
fn a_last_row_of_totals_must_be_skipped_or_kept(#[case] text: &str, #[case] line: u64) {
    for columns in [vec!["amount"], vec![]] {
        let error = read(text.as_bytes(), &ScanOptions::new().columns(columns)).unwrap_err();
        let cause = format!("line {line} of the input looks like the totals");
        assert!(error.message().contains(&cause), "{error}");
        assert_eq!(error.row(), Some(2));
    }
    assert_eq!(amounts_above(text, 1).unwrap(), ["1", "2"]);
    assert_eq!(amounts_above(text, 0).unwrap(), ["1", "2", "3"]);
}

#[rstest]
#[case("id,amount\ntotal,3\n", "amount i64: 3")]
#[case("id,amount\na,1\ntotal,2\nb,3\n", "amount i64: 1 2 3")]
#[case("id,amount\na,1\nTotal Energies,2\n", "amount i64: 1 2")]
#[case("id,payee,amount\n1,Esso,1\n2,Total,2\n", "amount i64: 1 2")]
#[case("word,kind\nadd,verb\nsum,noun\n", "kind utf8: verb noun")]
fn other_rows_are_not_taken_for_totals(#[case] text: &str, #[case] last_column: &str) {
    assert_eq!(read(text.as_bytes(), &ScanOptions::new()).unwrap().last().unwrap(), last_column);
}

#[test]
fn a_footer_has_no_say_in_the_rows_or_their_types() {
    let text = "id,amount\na,1\nb,2\n\nNet,3.000\n\"Two\nlines\"\n";
    let error = read(text.as_bytes(), &ScanOptions::new()).unwrap_err();
    assert!(error.message().contains("--footer-rows"), "{error}");
    assert_eq!(amounts_above(text, 2).unwrap(), ["1", "2"]);
    assert!(amounts_above(text, 4).unwrap().is_empty());
    assert!(amounts_above(text, 5).unwrap_err().message().contains("fewer rows than the 5"));

    let long = format!("id,amount\n{}Total,65536\n", "a,1\n".repeat(65_536));
    assert!(read(long.as_bytes(), &ScanOptions::new().columns([""; 0])).is_err());
    assert_eq!(amounts_above(&long, 1).unwrap(), vec!["1"; 65_536]);
}

#[test]
fn quotes_and_line_ends_may_lie_across_the_buffers() {
    // A record of an odd length meets the end of a buffer with each of its bytes in turn.
    let text = format!("a,b\r\n{}1\r\n", " \"x\"\"\r\n,\" ,12\r\n".repeat(70_000));
    let error = read(text.as_bytes(), &ScanOptions::new()).unwrap_err();
    assert!(error.message().contains("line 140002 "), "{error}");
    let columns = read(text.trim_end_matches("1\r\n").as_bytes(), &ScanOptions::new()).unwrap();
    assert!(columns[0] == format!("a utf8:{}", " x\"\r\n,".repeat(70_000)));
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
#[case(b"a,b\n1,2\n3\n", "line 3 of the input has 1 cell,")]
#[case(b"a,b\r1,2\r3\r", "line 3 of the input has 1 cell,")]
#[case(b"a,b\n\"Bob,1\nAl,2\n\"Cy\",3\n", "at line 2 of the input is left open")]
#[case(b"a,\"b\nc,d\n", "at line 1 of the input is never closed")]
#[case(b"a\n1e99999999999999999999\n", "needs over a million digits")]
#[case(b"a,b\r\n\r\n\"x\ny\",2\r\n1,2,3\r\n", "line 5 of the input has 3 cells")]
#[case(b"a,b\n1,2\n3,\"open\n4,5\n", "a quote in the record at line 3")]
#[case(b"a,b\ncaf\xe9,2\n", "column `a`, row 0: the text is not UTF-8")]
#[case(
    b"a\n1\n115792089237316195423570985008687907853269984665640564039457584007913129639935.5\n",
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
