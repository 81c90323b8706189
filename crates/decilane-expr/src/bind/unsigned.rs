//! `uint256`, which is a node of its own type until a formula computes with it.

use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{CompareOp, DType, Result, Scalar, i256, u256};
use decilane_lanes::internal::Interval;

use super::terms::Term;
use super::{BOOL, Binder, Guard};
use crate::exact::AmongUnsigned;
use crate::program::{NodeId, Op};

impl Binder<'_> {
    pub(super) fn term_of(&self, id: NodeId) -> Term {
        if self.dtype(id).is_uint256() { Term::Unsigned(id) } else { Term::Node(id) }
    }

    /// The terms as nodes of `uint256`, if one is such a node and the others are too, or are nulls or
    /// constants that it holds.
    pub(super) fn all_as_unsigned(&mut self, terms: &[Term]) -> Option<Vec<NodeId>> {
        let dtype = terms.iter().find_map(|term| match *term {
            Term::Unsigned(id) => Some(self.dtype(id).clone()),
            _ => None,
        })?;
        let nodes = terms.iter().map(|term| match (term, self.constant(term)) {
            (&Term::Unsigned(id), _) => Some(id),
            (&Term::Node(id), _) if *self.dtype(id) == DType::Null => {
                Some(self.literal(Scalar::null(&dtype)))
            }
            (_, constant) => match constant?.among_unsigned() {
                AmongUnsigned::At(value) => Some(self.literal(value.into())),
                _ => None,
            },
        });
        nodes.collect()
    }

    /// A comparison of a `uint256` with a constant or another, neither of which needs a formula.
    pub(super) fn compare_unsigned(
        &mut self,
        op: CompareOp,
        [a, b]: [&Term; 2],
        guard: Guard,
    ) -> Result<Option<NodeId>> {
        for (value, op, other) in [(a, op, b), (b, op.swapped(), a)] {
            if let (&Term::Unsigned(id), Some(constant)) = (value, self.constant(other)) {
                return Ok(Some(self.test_unsigned(id, op, constant.among_unsigned(), guard)));
            }
        }
        match self.all_as_unsigned(&[a.clone(), b.clone()]) {
            Some(nodes) => self.compare(op, [nodes[0], nodes[1]], guard).map(Some),
            None => Ok(None),
        }
    }

    fn test_unsigned(
        &mut self,
        id: NodeId,
        op: CompareOp,
        constant: AmongUnsigned,
        guard: Guard,
    ) -> NodeId {
        use AmongUnsigned::{At, Below, JustAbove};
        use CompareOp::{Eq, Gt, Gte, Lt, NotEq};

        let nothing =
            BitsTest { interval: Interval::between(i256::ONE, i256::ZERO), is_inverted: false };
        // Each of `!=`, `>=` and `>` is the opposite of one of the other three.
        let test = match (op, constant) {
            (Eq | NotEq, At(value)) => BitsTest {
                interval: Interval::between(value.to_bits(), value.to_bits()),
                ..nothing
            },
            (Eq | NotEq, _) | (_, Below) | (Lt | Gte, At(u256::ZERO)) => nothing,
            (Lt | Gte, At(value)) => BitsTest::up_to(value.to_bits().wrapping_sub(i256::ONE)),
            (_, At(value) | JustAbove(value)) => BitsTest::up_to(value.to_bits()),
        };
        let within = self.push(Op::Within(test.interval), [id], guard, BOOL);
        match test.is_inverted == matches!(op, NotEq | Gte | Gt) {
            true => within,
            false => self.push(Op::Not, [within], guard, BOOL),
        }
    }
}

/// Some values of `uint256`, by the signed integers that have their bits.
struct BitsTest {
    interval: Interval,
    is_inverted: bool,
}

impl BitsTest {
    fn up_to(greatest: i256) -> Self {
        let is_inverted = greatest.is_negative();
        let interval = match is_inverted {
            true => Interval::between(greatest.wrapping_add(i256::ONE), i256::from(-1)),
            false => Interval::between(i256::ZERO, greatest),
        };
        Self { interval, is_inverted }
    }
}
