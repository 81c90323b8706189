//! Files that earlier versions wrote, which every later one must read.
//!
//! Never change or remove one, nor `table`. With `ADD_GOLDEN_FILES=1`, those that are missing for
//! this version are written.

use std::fs;
use std::path::PathBuf;

use decilane_array::{Array, ArrayRef, Batch, ConstantArray};
use decilane_compress::Compressor;
use decilane_dtype::{DType, Scalar};
use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
use decilane_serde::{Edition, StreamReader, StreamWriter};

const ROWS: u64 = 1100;

fn noise(row: u64) -> u64 {
    let mixed = (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 1
}

type Cells = fn(u64) -> Option<String>;

/// Each column's name, type and text, in shapes that call for the different encodings.
fn table() -> Vec<(&'static str, &'static str, Cells)> {
    vec![
        ("sequence", "i64", |row| Some((5 + 3 * row).to_string())),
        ("packed", "u16", |row| Some(if row == 700 { 60_000 } else { noise(row) % 8 }.to_string())),
        ("offset", "decimal(12,2)", |row| {
            (row % 9 != 0).then(|| format!("9000000.{:02}", noise(row) % 100))
        }),
        ("signed", "i32", |row| {
            Some(if row == 3 { -1 << 30 } else { (noise(row) % 15) as i64 - 7 }.to_string())
        }),
        ("rising", "i64", |row| Some((row * row * 1000 + noise(row) % 4).to_string())),
        ("runs", "decimal(18,-2)", |row| Some(format!("{}00", 1 + noise(row / 100) % 999_999_999))),
        ("sparse", "decimal(38,10)", |row| {
            Some(format!("{}.0000000000", if row % 300 == 7 { noise(row) } else { 0 }))
        }),
        ("wide", "decimal(38,0)", |row| Some(format!("-{}{:019}", 1 + row % 3, noise(row) % 1000))),
        ("widest", "decimal(76,18)", |row| {
            (row % 7 != 0).then(|| format!("-{}.{:018}", "9".repeat(58), noise(row) % 1000))
        }),
        ("outlier", "decimal(40,0)", |row| {
            Some(if row == 500 { "9".repeat(40) } else { (noise(row) % 4000).to_string() })
        }),
        ("constant", "decimal(5,2)", |_| Some("1.25".into())),
        ("masked", "i64", |row| noise(row).is_multiple_of(2).then(|| "-1234567890123".into())),
        ("nulls", "decimal(5,2)", |_| None),
        ("account", "utf8", |row| Some(["sales", "fées", ""][noise(row) as usize % 3].into())),
        ("note", "utf8", |row| {
            (row % 5 != 0).then(|| format!("payment of invoice {}", noise(row) % 9999))
        }),
        ("day", "date", |row| Some(format!("2026-01-{:02}", 1 + noise(row) % 28))),
        ("at", "timestamp", |row| Some(format!("2026-01-31T12:00:{:02}", row / 20))),
        ("paid", "bool", |row| Some(noise(row).is_multiple_of(3).to_string())),
        ("float", "f64", |row| Some(format!("{}.5", noise(row) % 4))),
    ]
}

fn batch() -> Batch {
    Batch::from_columns(table().into_iter().map(|(name, dtype, cells)| {
        let dtype: DType = dtype.parse().unwrap();
        let rows = (0..ROWS).map(|row| {
            cells(row).map_or(Scalar::null(&dtype), |text| Scalar::parse(&text, &dtype).unwrap())
        });
        let plain = ArrayRef::from_scalars(&dtype, &Vec::from_iter(rows)).unwrap();
        if name != "masked" {
            return (name, plain);
        }
        let constant = ConstantArray::new(-1_234_567_890_123i64, plain.len()).into_array();
        (name, constant.mask(&plain.validity().unwrap().to_bitmap(plain.len())).unwrap())
    }))
    .unwrap()
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/golden")
}

fn file(options: VortexOptions) -> Vec<u8> {
    let mut writer =
        VortexWriter::try_new(Vec::new(), batch().schema(), &default_session(), options).unwrap();
    for rows in [0..1030, 1030..ROWS as usize] {
        writer.write(&batch().slice(rows).unwrap()).unwrap();
    }
    writer.finish().unwrap().into_target()
}

fn stream(edition: &Edition) -> Vec<u8> {
    let (batch, compressor) = (batch(), Compressor::new(edition.clone()));
    let columns = batch.columns().iter().map(|column| compressor.compress(column).unwrap());
    let mut writer =
        StreamWriter::for_batches(Vec::new(), batch.schema(), &default_session(), edition).unwrap();
    writer
        .write(&Batch::try_new(batch.schema().clone(), columns.collect(), batch.len()).unwrap())
        .unwrap();
    writer.finish().unwrap()
}

#[test]
fn every_edition_has_a_file_and_every_file_is_read_whole() {
    let require = |name: String, write: &dyn Fn() -> Vec<u8>| {
        let own = folder().join(format!("{}-{name}", env!("CARGO_PKG_VERSION")));
        if std::env::var_os("ADD_GOLDEN_FILES").is_some() && !own.exists() {
            fs::write(own, write()).unwrap();
        }
        let mut files = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name());
        assert!(files.any(|file| file.to_string_lossy().ends_with(&name)), "no file for {name}");
    };
    for edition in Edition::all() {
        require(format!("{edition}.vortex"), &|| {
            file(VortexOptions::new().edition(edition.clone()))
        });
    }
    // Each batch is then a chunk.
    require("plain.vortex".into(), &|| file(VortexOptions::new().keep_encodings(true)));
    require("checksums.vortex".into(), &|| file(VortexOptions::new()));
    for name in ["core2025.06.0", "core2026.08.3", "preview2026.11.0"] {
        let edition: Edition = name.parse().unwrap();
        require(format!("{name}-compact.vortex"), &|| {
            file(VortexOptions::new().edition(edition.clone()).compact(true))
        });
        require(format!("{name}.vxipc"), &|| stream(&edition));
    }

    for path in fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()) {
        let batches = if path.extension().unwrap() == "vortex" {
            let file = VortexFile::open(&path, &default_session()).unwrap();
            Vec::from_iter(file.scan(file.column_names()).unwrap().map(Result::unwrap))
        } else {
            let stream = StreamReader::try_new(fs::File::open(&path).unwrap(), &default_session());
            Vec::from_iter(stream.unwrap().map(Result::unwrap))
        };
        for (name, dtype, cells) in table() {
            let columns = batches.iter().map(|batch| batch.column(name).unwrap());
            let read = Vec::from_iter(columns.flat_map(|column| column.to_scalars().unwrap()));
            assert!(
                read[0].dtype().eq_ignore_nullability(&dtype.parse().unwrap()),
                "{name} in {path:?}"
            );
            let shown = read.iter().map(|value| (!value.is_null()).then(|| value.to_string()));
            assert!(shown.eq((0..ROWS).map(cells)), "{name} in {path:?}");
        }
    }
}

#[test]
fn the_checksums_of_an_earlier_file_are_still_verified() {
    let mut bytes = fs::read(folder().join("0.1.0-checksums.vortex")).unwrap();
    bytes[100] ^= 1;
    let file = VortexFile::from_bytes(bytes, &default_session()).unwrap();
    let error = file.scan(file.column_names()).unwrap().find_map(Result::err).unwrap();
    assert!(error.message().contains("checksum"), "{error}");
}

#[test]
fn every_scheme_has_left_its_ids_in_a_file() {
    let files = fs::read_dir(folder()).unwrap().map(|entry| fs::read(entry.unwrap().path()));
    let bytes = Vec::from_iter(files.flat_map(Result::unwrap));
    let compressor = Compressor::new(Edition::all().last().unwrap()).compact(true);
    let ids = compressor.schemes().flat_map(|scheme| scheme.wire_ids());
    for id in ids.chain(&["vortex.masked"]) {
        assert!(bytes.windows(id.len()).any(|some| some == id.as_bytes()), "no file has {id}");
    }
}
