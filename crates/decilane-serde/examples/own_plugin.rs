//! An encoding of your own, with the plugin that writes and reads it.

use decilane_array::dtype::{DType, Result, bail};
use decilane_array::{Array, ArrayRef, Canonical, DecimalArray, negate, sum};
use decilane_serde::{ArrayPlugin, Edition, Node, Serialized, Session};

const ID: &str = "example.negated";

/// Debits, stored as their positive amounts.
#[derive(Debug)]
struct Negated(ArrayRef);

impl Array for Negated {
    fn encoding_id(&self) -> &str {
        ID
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        negate(&self.0)?.execute()
    }
}

struct NegatedPlugin;

impl ArrayPlugin for NegatedPlugin {
    type Array = Negated;

    fn wire_ids(&self) -> &[&'static str] {
        &[ID]
    }

    fn serialize(&self, array: &Negated) -> Result<Serialized> {
        Ok(Serialized::new(ID).children([array.0.clone()]))
    }

    fn deserialize(&self, node: &Node<'_>) -> Result<ArrayRef> {
        if node.dtype().as_decimal().is_none() {
            bail!(InvalidData, "`{ID}` holds decimals, not {}", node.dtype());
        }
        node.expect_children(1)?;
        Ok(Negated(node.child(0, node.dtype(), node.row_count())?).into_array())
    }
}

fn main() -> Result<()> {
    let amounts = DecimalArray::parse(["19.99", "5.00"].map(Some), "decimal(9,2)".parse()?)?;
    let debits = Negated(amounts.into_array()).into_array();

    let mut session = Session::new();
    session.arrays().register(NegatedPlugin);
    // No published edition knows the id, so the writer has to be told that its readers do.
    assert!(session.to_bytes(&debits, &Edition::default()).is_err());
    let bytes = session.to_bytes(&debits, &Edition::default().permitting(ID))?;

    let total = sum(&session.from_bytes(&bytes)?)?;
    println!("{} bytes, which add up to {total}", bytes.len());
    assert_eq!(total.to_string(), "-24.99");
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
