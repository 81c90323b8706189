//! Prints a crate's documented API from rustdoc's JSON, one entry to a line.

use std::error::Error;

use public_api::PublicItem;
use rustdoc_types::{Attribute, Crate, Id, ItemEnum, StructKind};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: decilane-api CRATE.json")?;
    let docs: Crate = serde_json::from_slice(&std::fs::read(&path)?)?;
    let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build()?;
    for item in api.items().filter(|item| !is_implied(item, &docs)) {
        println!("{item}{}", closed_set(item, &docs).unwrap_or_default());
    }
    Ok(())
}

/// The methods of a trait's implementation follow from the line of its `impl`.
fn is_implied(item: &PublicItem, docs: &Crate) -> bool {
    let kind_of = |id: Id| docs.index.get(&id).map(|item| &item.inner);
    let parent = item.parent_id().and_then(kind_of);
    matches!(kind_of(item.id()), Some(ItemEnum::Function(_)))
        && matches!(parent, Some(ItemEnum::Impl(block)) if block.trait_.is_some())
}

/// The members that a program may have to spell out in full, so that one more would break it.
fn closed_set(item: &PublicItem, docs: &Crate) -> Option<String> {
    let item = docs.index.get(&item.id())?;
    let is_required = |id: &Id| match docs.index.get(id).map(|member| &member.inner) {
        Some(ItemEnum::Function(method)) => !method.has_body,
        Some(ItemEnum::AssocConst { value, .. }) => value.is_none(),
        _ => true,
    };
    let members = match &item.inner {
        _ if item.attrs.contains(&Attribute::NonExhaustive) => return None,
        ItemEnum::Enum(choice) => choice.variants.clone(),
        ItemEnum::Trait(contract) => contract.items.iter().copied().filter(is_required).collect(),
        ItemEnum::Struct(record) => match &record.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => fields.clone(),
            _ => return None,
        },
        _ => return None,
    };
    let names = members.iter().filter_map(|id| docs.index.get(id)?.name.as_deref());
    Some(format!(" {{ {} }}", Vec::from_iter(names).join(", ")))
}
