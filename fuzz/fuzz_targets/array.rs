//! Any bytes as a stream of arrays.

#![no_main]

use decilane::vortex::{StreamReader, default_session};
use decilane_fuzz::exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let session = default_session();
    for batch in StreamReader::try_new(bytes, &session).into_iter().flatten().flatten().take(3) {
        for column in batch.columns() {
            exercise(column).ok();
        }
    }
});
