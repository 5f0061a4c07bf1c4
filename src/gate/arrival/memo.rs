//! Answers that are worked out once. Each bead of a stack asks about all the beads below it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use crate::error::Result;

pub struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// An error is not remembered.
    pub fn get(&self, key: K, work_out: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let answer = work_out()?;
        self.0.borrow_mut().insert(key, answer.clone());
        Ok(answer)
    }
}
