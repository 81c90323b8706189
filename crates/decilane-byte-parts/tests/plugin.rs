//! The two wire forms.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, PrimitiveArray, Validity};
use decilane_byte_parts::*;
use decilane_dtype::PType::{self, I8, I16, I32, I64, U8, U16, U32, U64};
use decilane_dtype::{DType, ErrorKind, Nullability};
use decilane_serde::{ArrayNode, Edition, Session};
use rstest::rstest;

const V1: &str = decimal_byte_parts_v1_id();
const V2: &str = decimal_byte_parts_v2_id();

fn session() -> Session {
    let mut session = Session::new();
    initialize(&mut session);
    session
}

fn preview() -> Edition {
    "preview2026.11.0".parse().unwrap()
}

fn part(ptype: PType) -> ArrayRef {
    PrimitiveArray::from_words(vec![0, 100, u64::MAX], ptype, Validity::NonNullable).unwrap().into()
}

fn parts(msp: PType, lower: &[PType]) -> ArrayRef {
    let (lower, dtype) =
        (lower.iter().copied().map(part).collect(), "decimal(76,0)".parse().unwrap());
    DecimalByteParts::try_new_with_lower_parts(part(msp), lower, dtype).unwrap().into_array()
}

fn by_hand(id: &str, metadata: &[u8], children: &[PType]) -> decilane_dtype::Result<ArrayRef> {
    let child = |&ptype| session().serialize(&part(ptype), &preview()).unwrap();
    let node = ArrayNode::new(id, metadata.to_vec(), children.iter().map(child).collect());
    session().deserialize(
        &node,
        &DType::Decimal("decimal(76,0)".parse()?, Nullability::NonNullable),
        3,
    )
}

/// The bytes are those that Vortex writes.
#[rstest]
#[case(I8, &[], V1, &[8, 4])]
#[case(I16, &[], V1, &[8, 5])]
#[case(I32, &[], V1, &[8, 6])]
#[case(I64, &[], V1, &[8, 7])]
#[case(I8, &[U64], V2, &[8, 4, 0x12, 1, 3])]
#[case(I16, &[U64], V2, &[8, 5, 0x12, 1, 3])]
#[case(I32, &[U64], V2, &[8, 6, 0x12, 1, 3])]
#[case(I64, &[U64], V2, &[8, 7, 0x12, 1, 3])]
#[case(I8, &[U64; 2], V2, &[8, 4, 0x12, 2, 3, 3])]
#[case(I64, &[U64; 2], V2, &[8, 7, 0x12, 2, 3, 3])]
#[case(I32, &[U64; 3], V2, &[8, 6, 0x12, 3, 3, 3, 3])]
#[case(I64, &[U64; 3], V2, &[8, 7, 0x12, 3, 3, 3, 3])]
#[case(I8, &[U8], V2, &[8, 4, 0x12, 1, 0])]
#[case(I16, &[U32], V2, &[8, 5, 0x12, 1, 2])]
#[case(I32, &[U16], V2, &[8, 6, 0x12, 1, 1])]
#[case(I8, &[U16, U64], V2, &[8, 4, 0x12, 2, 1, 3])]
#[case(I32, &[U8, U16, U32], V2, &[8, 6, 0x12, 3, 0, 1, 2])]
fn metadata_is_pinned_and_round_trips(
    #[case] msp: PType,
    #[case] lower: &[PType],
    #[case] id: &str,
    #[case] metadata: &[u8],
) {
    let (array, session) = (parts(msp, lower), session());
    let node = session.serialize(&array, &preview()).unwrap();
    assert_eq!((node.id(), node.metadata()), (id, metadata));
    let back = session.from_bytes(&session.to_bytes(&array, &preview()).unwrap()).unwrap();
    assert_eq!(back.to_scalars().unwrap(), array.to_scalars().unwrap());
    let types = |array: &ArrayRef| {
        Vec::from_iter(array.encoding().children().iter().map(|part| part.dtype().clone()))
    };
    assert_eq!(types(&back), types(&array));
}

#[test]
fn v2_may_have_no_lower_part_and_is_then_written_as_v1() {
    assert_eq!(DecimalBytePartsV2Metadata::try_new(I64, vec![]).unwrap().to_bytes(), [8, 7]);
    let array = by_hand(V2, &[8, 7], &[I64]).unwrap();
    assert_eq!(array.scalar_at(2).unwrap().to_string(), "-1");
    assert_eq!(session().serialize(&array, &Edition::default()).unwrap().id(), V1);
}

#[rstest]
#[case(V1, &[8, 7, 0x10, 1], &[I64, U64], "claims 1")]
#[case(V1, &[8, 7], &[I64, U64], "2 children, not 1")]
#[case(V1, &[8, 3], &[U64], "must be a signed integer")]
#[case(V2, &[8, 7, 0x12, 4, 3, 3, 3, 3], &[I64, U64, U64, U64, U64], "at most three")]
#[case(V2, &[8, 7, 0x12, 1, 7], &[I64, I64], "must be an unsigned integer")]
#[case(V2, &[8, 3, 0x12, 1, 3], &[U64, U64], "must be a signed integer")]
#[case(V2, &[8, 7, 0x12, 1, 42], &[I64, U64], "42 is not the code")]
#[case(V2, &[8, 42], &[I64], "42 is not the code")]
#[case(V2, &[8, 7, 0x12, 1, 3], &[I64], "1 children, not 2")]
#[case(V2, &[8, 7, 0x12, 1, 3], &[I64, U64, U64], "3 children, not 2")]
#[case(V2, &[8, 7, 0x12, 9], &[I64], "metadata of byte parts is damaged")]
fn a_malformed_node_is_refused(
    #[case] id: &str,
    #[case] metadata: &[u8],
    #[case] children: &[PType],
    #[case] cause: &str,
) {
    let error = by_hand(id, metadata, children).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidData && error.message().contains(cause), "{error}");
}

#[test]
fn lower_parts_need_an_edition_with_v2() {
    for edition in Edition::all().filter(|edition| *edition != preview()) {
        assert!(session().to_bytes(&parts(I64, &[]), &edition).is_ok());
        let error = session().to_bytes(&parts(I64, &[U64]), &edition).unwrap_err().to_string();
        assert!(error.contains(V2) && error.contains(edition.name()), "{error}");
    }
}

#[test]
fn without_the_plugin_there_is_no_wire_form() {
    let error = Session::new().to_bytes(&parts(I64, &[]), &preview()).unwrap_err();
    assert!(error.message().contains("no plugin"), "{error}");
    let bytes = session().to_bytes(&parts(I64, &[]), &preview()).unwrap();
    assert!(Session::new().from_bytes(&bytes).unwrap_err().message().contains(V1));
}
