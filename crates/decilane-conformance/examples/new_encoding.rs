//! An encoding defined outside Decilane, checked by the conformance suite.
//!
//! Run it with `cargo run -p decilane-conformance --example new_encoding`.

use decilane_array::{Array, ArrayRef, Canonical, DecimalArray, PrimitiveArray};
use decilane_dtype::{DType, Result};

/// Decimals stored last row first.
#[derive(Debug)]
struct Reversed(ArrayRef);

fn reverse(array: &ArrayRef) -> Result<ArrayRef> {
    let rows = Vec::from_iter((0..array.len() as u64).rev());
    array.take(&PrimitiveArray::from(rows).into_array())
}

impl Reversed {
    fn encode(array: &DecimalArray) -> Result<ArrayRef> {
        Ok(Self(reverse(&array.clone().into_array())?).into_array())
    }
}

impl Array for Reversed {
    fn encoding_id(&self) -> &str {
        "example.reversed"
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    /// With this, every kernel works.
    fn to_canonical(&self) -> Result<Canonical> {
        reverse(&self.0)?.execute()
    }

    /// A kernel of its own is only faster.
    fn slice_rows(&self, rows: std::ops::Range<usize>) -> Result<ArrayRef> {
        Ok(Self(self.0.slice(self.len() - rows.end..self.len() - rows.start)?).into_array())
    }
}

fn main() {
    decilane_conformance::check_encoding(Reversed::encode);
    println!("example.reversed conforms");
}

#[test]
fn it_conforms() {
    main();
}
