//! Loops that move the bytes of an operation and compute next to nothing.

use std::hint::black_box;

use decilane::{DecimalArray, DecimalType};

use crate::race::Contender;
use crate::task::{Op, Task};

pub const NAME: &str = "bare";

/// For the narrowest storage that holds the values, from `i64` on, as our fastest contender has.
pub fn contender(task: &Task) -> Option<Contender> {
    let words = |array: &decilane::ArrayRef| {
        let narrowest = array.execute::<DecimalArray>().ok()?.narrowed_decimal().ok()?;
        let stored = narrowest.with_storage(narrowest.storage().max(DecimalType::I64)).ok()?;
        decilane::Buffer::<u64>::from_bytes(stored.bytes().clone()).ok()
    };
    let lhs = words(&task.lhs)?;
    match task.op {
        Op::Add => {
            let rhs = words(&task.rhs)?;
            Some(Contender::unchecked(NAME, move || drop(black_box(combine(&lhs, &rhs)))))
        }
        // Factors of one word, and products of two.
        Op::Mul if lhs.len() == task.lhs.len() && task.shape.digits > 9 => {
            let rhs = words(&task.rhs)?;
            Some(Contender::unchecked(NAME, move || drop(black_box(pair_up(&lhs, &rhs)))))
        }
        Op::Compare | Op::Sum => {
            Some(Contender::unchecked(NAME, move || _ = black_box(fold(black_box(&lhs)))))
        }
        _ => None,
    }
}

fn combine(lhs: &[u64], rhs: &[u64]) -> Vec<u64> {
    decilane_lanes::internal::vectorized(
        #[inline(always)]
        || lhs.iter().zip(rhs).map(|(a, b)| a ^ b).collect(),
    )
}

fn pair_up(lhs: &[u64], rhs: &[u64]) -> Vec<[u64; 2]> {
    decilane_lanes::internal::vectorized(
        #[inline(always)]
        || lhs.iter().zip(rhs).map(|(&a, &b)| [a, b]).collect(),
    )
}

fn fold(words: &[u64]) -> u64 {
    decilane_lanes::internal::vectorized(
        #[inline(always)]
        || words.iter().fold(0, |all, word| all ^ word),
    )
}
