//! Any bytes as a Vortex file.

#![no_main]

use decilane::vortex::{VortexFile, default_session};
use decilane::{CompareOp, Condition, Result};
use decilane_fuzz::exercise;

/// A file with more rows is read only at its start.
const PRUNED_ROWS: u64 = 1 << 20;

fn read(file: &VortexFile, position: usize, name: &str) -> Result<()> {
    file.column_storage(position).map(|storage| storage.oldest_edition()).ok();
    let mut scan = file.scan_positions(&[position])?;
    if file.row_count() <= PRUNED_ROWS {
        let above = Condition::Compare(name.into(), CompareOp::Gt, 0.into());
        scan = scan.prune(Condition::Any(vec![above, Condition::IsNull(name.into())]));
    }
    scan.take(3).try_for_each(|batch| exercise(&batch?.columns()[0]))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(file) = VortexFile::from_bytes(bytes.to_vec(), &default_session()) {
        for (position, name) in file.column_names().into_iter().enumerate().take(8) {
            read(&file, position, name).ok();
        }
    }
});
