//! Querying a Vortex file in an encoding from outside.

use decilane_array::{Array, ArrayRef, Batch, Canonical, DecimalArray, negate};
use decilane_dtype::{DType, ErrorKind, Result};
use decilane_expr::Query;
use decilane_file::{VortexOptions, VortexWriter, default_session};
use decilane_io::{ScanOptions, TableReader};
use decilane_serde::{ArrayPlugin, Edition, Node, Serialized};

const ID: &str = "test.negated";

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

struct Plugin;

impl ArrayPlugin for Plugin {
    type Array = Negated;

    fn wire_ids(&self) -> &[&'static str] {
        &[ID]
    }

    fn serialize(&self, array: &Negated) -> Result<Serialized> {
        Ok(Serialized::new(ID).children([array.0.clone()]))
    }

    fn deserialize(&self, node: &Node<'_>) -> Result<ArrayRef> {
        Ok(Negated(node.child(0, node.dtype(), node.row_count())?).into_array())
    }
}

#[test]
fn a_reader_with_the_plugin_can_query_the_file() -> Result<()> {
    let mut session = default_session();
    session.arrays().register(Plugin);
    let amounts = DecimalArray::parse(["19.99", "5.00"].map(Some), "decimal(9,2)".parse()?)?;
    let batch = Batch::from_columns([("debit", Negated(amounts.into_array()).into_array())])?;
    let file = tempfile::NamedTempFile::with_suffix(".vortex").unwrap();
    let options =
        VortexOptions::new().edition(Edition::default().permitting(ID)).keep_encodings(true);
    let mut writer = VortexWriter::try_new(file.as_file(), batch.schema(), &session, options)?;
    writer.write(&batch)?;
    writer.finish()?;

    let query = Query::parse(["sum(debit)"])?;
    let total = |reader: TableReader| {
        let scan = reader.scan_for(&query, &ScanOptions::new())?;
        scan.plan(&query)?.run(scan).next().unwrap()?.columns()[0].scalar_at(0)
    };
    assert_eq!(
        total(TableReader::open_with_session(file.path(), &session)?)?.to_string(),
        "-24.99"
    );
    assert_eq!(total(TableReader::open(file.path())?).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}
