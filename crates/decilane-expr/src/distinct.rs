//! Predicates that an encoding answers without decoding its rows: once for each value that a
//! dictionary or a run stores, or by a comparison kernel of its own.

use decilane_array::internal::DictArrayInternals;
use decilane_array::{Array, ArrayRef, Bitmap, BoolArray, ConstantArray, DictArray, Validity};
use decilane_dtype::{DType, Result, Scalar};
use decilane_lanes::RowMask;

use crate::execute::evaluate_alone;
use crate::program::{Node, NodeId, Op, Stage};
use crate::rewrite::keep_needed;

/// How a node gets its value in one batch.
pub(crate) enum Role {
    Computed,
    /// Its bits and nulls have been found for the whole batch.
    Known(Bitmap, Validity),
    /// Only known nodes use it.
    Unused,
}

/// The columns on which a node's value depends.
#[derive(Clone, Copy, PartialEq)]
enum Sources {
    None,
    One(usize),
    Several,
}

pub(crate) fn assign_roles(stage: &Stage, roots: &[NodeId], columns: &[ArrayRef]) -> Vec<Role> {
    let program = &stage.program[..];
    let mut sources = Vec::with_capacity(program.len());
    for node in program {
        let own = match &node.op {
            Op::Column(index) => Sources::One(*index),
            // A value that no row has must not give rise to a note.
            Op::Exact(exact) if exact.is_watched() => Sources::Several,
            _ => Sources::None,
        };
        sources.push(node.inputs.iter().fold(own, |all, &input| match (all, sources[input]) {
            (Sources::None, only) | (only, Sources::None) => only,
            (a, b) if a == b => a,
            _ => Sources::Several,
        }));
    }
    let mut roles = Vec::from_iter(program.iter().map(|_| Role::Unused));
    roots.iter().for_each(|&root| roles[root] = Role::Computed);
    // A value that no row has may make a predicate fail. That column is then tested row by row.
    let mut is_by_row = vec![false; columns.len()];
    for (id, node) in program.iter().enumerate().rev() {
        if matches!(roles[id], Role::Unused) {
            continue;
        }
        if let (Sources::One(column), DType::Bool(_)) = (sources[id], &node.dtype)
            && !matches!(node.op, Op::Column(_) | Op::Guard(_))
            && !is_by_row[column]
        {
            match test_by_value(
                &program[..=id],
                stage.first_key + id as u64,
                &sources,
                &columns[column],
            ) {
                Some(known) => {
                    roles[id] = known;
                    continue;
                }
                None => is_by_row[column] = true,
            }
        }
        match by_own_kernel(program, node, columns) {
            Some(known) => roles[id] = known,
            None => node.needs().for_each(|other| roles[other] = Role::Computed),
        }
    }
    roles
}

/// A comparison of a column with constants or with another column, if its encoding has a kernel.
fn by_own_kernel(program: &[Node], node: &Node, columns: &[ArrayRef]) -> Option<Role> {
    let column_at = |input: usize| match program[*node.inputs.get(input)?].op {
        Op::Column(index) => Some(&columns[index]),
        _ => None,
    };
    // An encoding knows the bits of a `uint256`, but not their order.
    let column = column_at(0).filter(|column| !matches!(column.dtype(), DType::UInt256(_)))?;
    // Should the kernel fail, decoding the rows will too, and will name the first.
    let compare = |other: &ArrayRef, op| column.encoding().compare_rows(other, op).ok()?;
    match node.op {
        Op::Within(interval) => {
            let each = interval.comparisons().into_iter().map(|(op, value)| {
                let constant = Scalar::try_new(column.dtype().clone(), Some(value.into())).ok()?;
                compare(&ConstantArray::new(constant, column.len()).into_array(), op)
            });
            let bits = each.reduce(|all, next| Some(all?.and(&next?)))??;
            Some(Role::Known(bits, column.validity().ok()?))
        }
        Op::Compare(op) => {
            let other =
                column_at(1).filter(|other| other.dtype().eq_ignore_nullability(column.dtype()))?;
            let bits = compare(other, op)?;
            Some(Role::Known(bits, column.validity().ok()?.and(&other.validity().ok()?)))
        }
        _ => None,
    }
}

/// The predicate is the last node, and has this `key`.
fn test_by_value(
    program: &[Node],
    key: u64,
    sources: &[Sources],
    column: &ArrayRef,
) -> Option<Role> {
    let test = |values: &ArrayRef| evaluate_alone(&extract(program, sources), values);
    let map = &mut |values: &ArrayRef| test(values).ok();
    let bools = match column.downcast::<DictArray>() {
        Some(dict) => dict.map_once(key, map),
        None => column.encoding().map_distinct(map),
    }?;
    let known = || -> Result<Role> {
        let (bools, validity) = (bools.execute::<BoolArray>()?, column.validity()?);
        let (len, is_valid) = (column.len(), bools.validity()?);
        if validity.valid_count(len) == len {
            return Ok(Role::Known(bools.bits().clone(), is_valid));
        }
        let of_null = test(&ConstantArray::null(column.dtype(), 1).into_array())?.scalar_at(0)?;
        let with_nulls = |bits: &Bitmap, bit_of_null: bool| {
            Bitmap::from_blocks(len, |rows| {
                let all = RowMask::first(rows.len());
                let (bits, valid) = (bits.block(rows.clone()), validity.block(rows).unwrap_or(all));
                Ok(if bit_of_null { bits | all.without(valid) } else { bits & valid })
            })
        };
        let bits = with_nulls(bools.bits(), of_null.as_bool() == Some(true))?;
        Ok(Role::Known(bits, with_nulls(&is_valid.to_bitmap(len), !of_null.is_null())?.into()))
    };
    known().ok()
}

/// The last node as a program on its column alone. It runs in the rows that guards on other
/// columns leave out too, where its value is never looked at.
fn extract(program: &[Node], sources: &[Sources]) -> Vec<Node> {
    let mut root = program.len() - 1;
    let is_own = |&id: &NodeId| [Sources::None, sources[root]].contains(&sources[id]);
    let alone = program.iter().map(|node| Node {
        op: if let Op::Column(_) = node.op { Op::Column(0) } else { node.op.clone() },
        guard: std::iter::successors(node.guard, |&guard| program[guard].guard).find(is_own),
        dtype: node.dtype.as_nullable(),
        ..node.clone()
    });
    keep_needed(&Vec::from_iter(alone), &mut [&mut root])
}
