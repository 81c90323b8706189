//! Files that Vortex wrote. `VORTEX_FIXTURES` may name another folder of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use decilane_array::{Batch, Condition, Schema};
use decilane_dtype::{CompareOp, Result, Scalar};
use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
use decilane_serde::{Edition, StreamReader};
use rand::prelude::*;

fn folder() -> PathBuf {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::env::var_os("VORTEX_FIXTURES").map_or(own, PathBuf::from)
}

fn fixtures() -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "vortex"));
    paths.sort();
    assert!(paths.len() > 20);
    paths
}

/// The schema and the values of each column.
type Table = (Schema, Vec<Vec<Scalar>>);

fn collect(schema: Schema, batches: impl Iterator<Item = Result<Batch>>) -> Result<Table> {
    let mut columns = vec![Vec::new(); schema.fields().len()];
    for batch in batches {
        for (values, column) in columns.iter_mut().zip(batch?.columns()) {
            values.extend(column.to_scalars()?.into_iter().map(Scalar::into_nullable));
        }
    }
    Ok((schema, columns))
}

fn expected(path: &Path) -> Table {
    let reader = arrow_ipc::reader::FileReader::try_new(
        File::open(path.with_extension("arrow")).unwrap(),
        None,
    )
    .unwrap();
    let schema = decilane_arrow::from_arrow_schema(&reader.schema()).unwrap();
    collect(schema, reader.map(|batch| decilane_arrow::from_record_batch(&batch.unwrap()))).unwrap()
}

fn read(file: &VortexFile) -> Result<Table> {
    let scan = file.scan(file.column_names())?;
    collect(scan.schema().clone(), scan)
}

#[track_caller]
fn assert_same(found: Result<Table>, expected: &Table, path: &Path) {
    let found = found.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    assert_eq!(found.0, expected.0, "{}", path.display());
    for ((field, found), expected) in found.0.fields().iter().zip(&found.1).zip(&expected.1) {
        assert!(found == expected, "column {} of {}", field.name(), path.display());
    }
}

fn open(path: &Path) -> VortexFile {
    VortexFile::open(path, &default_session()).unwrap()
}

#[test]
fn every_file_reads_to_its_values() {
    for path in fixtures() {
        assert_same(read(&open(&path)), &expected(&path), &path);
    }
}

#[test]
fn the_stream_reads_to_its_values() {
    let (path, session) = (folder().join("stream.vxipc"), default_session());
    let reader = StreamReader::try_new(File::open(&path).unwrap(), &session).unwrap();
    assert_same(collect(reader.schema().clone(), reader), &expected(&path), &path);
}

/// Slices keep their encodings, so this writes every one that is only ever read, too.
#[test]
fn every_file_is_rewritten_in_slices_as_it_is_and_afresh() {
    let session = default_session();
    for path in fixtures() {
        for keeps_encodings in [true, false] {
            let (file, edition) = (open(&path), Edition::all().last().unwrap());
            let scan = file.scan(file.column_names()).unwrap();
            let options = VortexOptions::new().edition(edition).keep_encodings(keeps_encodings);
            let mut writer =
                VortexWriter::try_new(Vec::new(), scan.schema(), &session, options).unwrap();
            for batch in scan.map(Result::unwrap) {
                let (len, cut) = (batch.len(), batch.len() * 5 / 7);
                for rows in [0..cut, cut..len] {
                    let columns =
                        batch.columns().iter().map(|column| column.slice(rows.clone()).unwrap());
                    writer
                        .write(
                            &Batch::try_new(batch.schema().clone(), columns.collect(), rows.len())
                                .unwrap(),
                        )
                        .unwrap();
                }
            }
            let copy = VortexFile::from_bytes(writer.finish().unwrap().into_target(), &session);
            assert_same(read(&copy.unwrap()), &expected(&path), &path);
        }
    }
}

#[test]
fn arrays_stay_in_their_encodings() {
    let file = open(&folder().join("mixed_preview.vortex"));
    let names = ["sorted", "w38_d24", "lowcard", "ts_tz", "s_text"];
    let batch = file.scan(names).unwrap().next().unwrap().unwrap();
    let edition = Edition::all().last().unwrap();
    let tree = |column| default_session().serialize(column, &edition).unwrap().to_string();
    let starts = [
        "decimal_byte_parts(delta(primitive, bitpacked))",
        "decimal_byte_parts.v2(bitpacked, primitive)",
        "dict(bitpacked, decimal)",
        "datetimeparts(",
        "onpair(",
    ];
    for (column, start) in batch.columns().iter().zip(starts) {
        assert!(tree(column).starts_with(start), "{}", tree(column));
    }
}

/// Vortex's own zone maps never rule out a value that is there, and do rule out what is not.
#[test]
fn zone_maps_are_understood() {
    for path in fixtures() {
        let (file, (schema, columns)) = (open(&path), expected(&path));
        for (position, (field, values)) in schema.fields().iter().zip(&columns).enumerate() {
            let scanned = |op, value: &Scalar| {
                let condition = Condition::Compare(field.name().into(), op, value.clone());
                let scan = file.scan_positions(&[position]).unwrap().prune(condition);
                collect(scan.schema().clone(), scan).unwrap().1.remove(0)
            };
            let by_value = |a: &&Scalar, b: &&Scalar| a.value().partial_cmp(&b.value()).unwrap();
            let valid = || values.iter().filter(|value| !value.is_null());
            let Some((least, greatest)) = valid().min_by(by_value).zip(valid().max_by(by_value))
            else {
                continue;
            };
            assert!(scanned(CompareOp::Lte, least).contains(least));
            assert!(scanned(CompareOp::Eq, greatest).contains(greatest));
            let name = path.file_name().unwrap().to_str().unwrap();
            let is_zoned =
                ["keys", "mixed", "lineitem", "wide"].iter().any(|start| name.starts_with(start));
            if is_zoned && least != greatest && greatest.as_str().is_none_or(|text| text.len() < 60)
            {
                assert!(scanned(CompareOp::Gt, greatest).is_empty(), "{} of {name}", field.name());
            }
        }
    }
}

#[test]
fn a_cut_or_damaged_file_gives_an_error_or_values_and_never_panics() {
    let (rng, session) = (&mut SmallRng::seed_from_u64(4), default_session());
    let attempt = |bytes: Vec<u8>| {
        let file = VortexFile::from_bytes(bytes, &session)?;
        for batch in file.scan(file.column_names())?.take(3) {
            for column in batch?.columns() {
                column.execute::<decilane_array::Canonical>()?;
            }
        }
        Result::<()>::Ok(())
    };
    let mut refused = 0;
    for path in fixtures() {
        let whole = fs::read(&path).unwrap();
        assert!(attempt(whole[..rng.random_range(0..whole.len())].to_vec()).is_err());
        for _ in 0..(2_000_000 / whole.len()).min(400) {
            let mut damaged = whole.clone();
            for _ in 0..rng.random_range(1..5) {
                damaged[rng.random_range(0..whole.len())] =
                    *[0, 1, 0x7f, 0xff, rng.random()].choose(rng).unwrap();
            }
            refused += usize::from(attempt(damaged).is_err());
        }
    }
    assert!(refused > 500);
}
