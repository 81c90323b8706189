//! How a column is stored, for people to look at.

use std::collections::BTreeSet;

use decilane_dtype::Result;
use decilane_serde::internal::{SessionReaderInternals, StructNodeInternals, WireType};
use decilane_serde::{ArrayNode, Edition};

use crate::VortexFile;
use crate::column::Place;
use crate::layout::{CHUNKED, DICT, FLAT, STATS, STRUCT, ZONED};

/// The encodings and the size of one column of a file.
#[derive(Clone, Debug)]
pub struct ColumnStorage {
    trees: Vec<String>,
    bytes: u64,
    ids: BTreeSet<String>,
    unknown: Option<String>,
}

impl ColumnStorage {
    pub(crate) fn of(file: &VortexFile, path: &[usize]) -> Result<Self> {
        let mut storage = Self { trees: Vec::new(), bytes: 0, ids: BTreeSet::new(), unknown: None };
        storage.trees = storage
            .visit(file, Place { layout: file.layout(), stored: file.stored_type(), path })?;
        Ok(storage)
    }

    /// Each distinct tree of encodings among the chunks, such as `decimal_byte_parts(bitpacked)`. A
    /// dictionary that chunks share is shown as `dict[values; codes]`.
    pub fn encoding_trees(&self) -> &[String] {
        &self.trees
    }

    /// The bytes that it takes in the file, with its zone map.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The first encoding of its values that the file's session cannot read, if there is one.
    pub fn unknown_encoding(&self) -> Option<&str> {
        self.unknown.as_deref()
    }

    /// The oldest edition that permits all its arrays and layouts, if there is one.
    pub fn oldest_edition(&self) -> Option<Edition> {
        Edition::oldest_covering(&Vec::from_iter(&self.ids))
    }

    /// Returns the distinct trees at a place.
    fn visit(&mut self, file: &VortexFile, place: Place<'_>) -> Result<Vec<String>> {
        let Place { layout, stored, path } = place;
        self.ids.insert(layout.id.to_string());
        let mut below = |layout, path| self.visit(file, Place { layout, stored, path });
        Ok(match (&*layout.id, &layout.segments[..], path) {
            (FLAT, &[segment], _) => {
                let whole = file.read_node(segment)?;
                let field = match (stored, path) {
                    (WireType::Struct(fields, _), &[index]) => whole.field(index, fields.len()),
                    _ => None,
                };
                self.bytes += field.map_or(file.size_of(layout), |field| field.nbytes() as u64);
                self.note_ids(file, field.unwrap_or(&whole));
                vec![field.unwrap_or(&whole).to_string()]
            }
            (CHUNKED, ..) => {
                let (mut trees, mut seen) = (Vec::new(), BTreeSet::new());
                for chunk in &layout.children {
                    trees.extend(
                        below(chunk, path)?.into_iter().filter(|tree| seen.insert(tree.clone())),
                    );
                }
                trees
            }
            (ZONED | STATS, ..) => {
                let [data, zones] = layout.two_children()?;
                let trees = below(data, path)?;
                // The values can be read without their zone map.
                let unknown = self.unknown.take();
                self.visit(file, Place { layout: zones, stored, path: &[] })?;
                self.unknown = unknown;
                trees
            }
            (STRUCT, _, [index, path @ ..]) => {
                let (layout, stored, _) = layout.field(stored, *index)?;
                self.visit(file, Place { layout, stored, path })?
            }
            (id, ..) => {
                let children =
                    layout.children.iter().map(|child| Ok(below(child, &[])?.join(" or ")));
                let name = if id == DICT { "dict" } else { id };
                vec![format!("{name}[{}]", children.collect::<Result<Vec<_>>>()?.join("; "))]
            }
        })
    }

    fn note_ids(&mut self, file: &VortexFile, node: &ArrayNode) {
        self.ids.insert(node.id().to_owned());
        if node.id() != STRUCT && !file.session().reads(node.id()) {
            self.unknown.get_or_insert_with(|| node.id().to_owned());
        }
        node.children().iter().for_each(|child| self.note_ids(file, child));
    }
}
