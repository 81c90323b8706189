//! Keeping what was worked out for one file of a table, since the next most often needs the same.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

pub(crate) struct Latest<K, V>(Mutex<Option<(K, V)>>);

impl<K, V> Default for Latest<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: PartialEq, V: Clone> Latest<K, V> {
    /// The value for `key`. It is made anew unless the latest call had the same key.
    pub(crate) fn get(&self, key: K, make: impl FnOnce(&K) -> V) -> V {
        let Ok(value) = self.try_get(key, |key| Ok::<_, Infallible>(make(key)));
        value
    }

    /// As [`get`](Self::get). A failure is not kept.
    pub(crate) fn try_get<E>(&self, key: K, make: impl FnOnce(&K) -> Result<V, E>) -> Result<V, E> {
        let latest = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = latest().as_ref().filter(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        // The lock is not held meanwhile, since a thread of the pool may take up another file's job.
        let value = make(&key)?;
        *latest() = Some((key, value.clone()));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_made_again_only_when_the_key_changes() {
        let (latest, mut made) = (Latest::default(), Vec::new());
        for key in [1, 1, 2, 2, 1] {
            let value = latest.get(key, |&key| {
                made.push(key);
                10 * key
            });
            assert_eq!(value, 10 * key);
        }
        assert_eq!(made, [1, 2, 1]);
    }
}
