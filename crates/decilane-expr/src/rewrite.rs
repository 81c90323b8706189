//! Turning a bound program into a shorter one that gives the same values and errors.

use decilane_dtype::Scalar;
use decilane_lanes::internal::Formula;

use crate::program::{Node, NodeId, Op, Program};

/// Joins arithmetic into formulas, drops the nodes that no root needs, and renumbers the roots.
pub(crate) fn optimize(mut program: Program, mut roots: Vec<&mut NodeId>) -> Program {
    let mut uses = vec![0usize; program.len()];
    roots.iter().for_each(|root| uses[**root] += 1);
    program.iter().flat_map(|node| &node.inputs).for_each(|&input| uses[input] += 1);
    for id in 0..program.len() {
        fuse(&mut program, id, &uses);
    }
    keep_needed(&program, &mut roots)
}

/// Makes a node's formula take in those of its literals, and of inputs that nothing else uses.
fn fuse(program: &mut Program, id: NodeId, uses: &[usize]) {
    let node = &program[id];
    let Op::Decimal(Formula::Apply(plan, _)) = &node.op else {
        return;
    };
    let mut inputs = Vec::new();
    let operands = [node.inputs[0], node.inputs[1]].map(|input| {
        let operand = &program[input];
        match &operand.op {
            Op::Literal(scalar) if !Scalar::is_null(scalar) => {
                Formula::Constant(scalar.as_integer().expect("the binder checked the type"))
            }
            Op::Decimal(formula @ Formula::Apply(inner, _))
                if uses[input] == 1
                    && operand.guard == node.guard
                    && [plan, inner].into_iter().all(Formula::fuses)
                    && inputs.len() + operand.inputs.len() < Formula::MAX_INPUTS =>
            {
                renumbered(formula, &mut |index| position_in(&mut inputs, operand.inputs[index]))
            }
            _ => Formula::Input(position_in(&mut inputs, input)),
        }
    });
    let op = Op::Decimal(Formula::Apply(*plan, Box::new(operands)));
    program[id] = Node { op, inputs, ..node.clone() };
}

/// Adds an item to a list unless it is there.
pub(crate) fn position_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn renumbered(formula: &Formula, position: &mut impl FnMut(usize) -> usize) -> Formula {
    match formula {
        Formula::Input(index) => Formula::Input(position(*index)),
        Formula::Apply(plan, operands) => {
            let operands = operands.each_ref().map(|operand| renumbered(operand, position));
            Formula::Apply(*plan, Box::new(operands))
        }
        other => other.clone(),
    }
}

/// The nodes that some roots need, with the roots renumbered to match.
pub(crate) fn keep_needed(program: &[Node], roots: &mut [&mut NodeId]) -> Program {
    let mut is_needed = vec![false; program.len()];
    roots.iter().for_each(|root| is_needed[**root] = true);
    for (id, node) in program.iter().enumerate().rev() {
        if is_needed[id] {
            node.needs().for_each(|other| is_needed[other] = true);
        }
    }
    let (mut kept, mut new_ids) = (Program::new(), Vec::new());
    for (node, is_needed) in program.iter().zip(is_needed) {
        new_ids.push(kept.len());
        if is_needed {
            let inputs = node.inputs.iter().map(|&input| new_ids[input]).collect();
            kept.push(Node {
                inputs,
                guard: node.guard.map(|guard| new_ids[guard]),
                ..node.clone()
            });
        }
    }
    roots.iter_mut().for_each(|root| **root = new_ids[**root]);
    kept
}
