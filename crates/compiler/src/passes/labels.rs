//! The taint labels of values, and the calls that make them.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Cursor, Module, Value};

pub const LABEL_BITS: u32 = 32;

/// The labels of one function's values. A value that is not here can have none.
pub struct Labels<'a> {
    pub module: &'a Module,
    pub known: HashMap<Value, Value>,
}

impl Labels<'_> {
    pub fn get(&self, value: Value) -> Option<Value> {
        self.known.get(&value).copied()
    }

    pub fn or_none(&self, value: Value) -> Value {
        self.get(value).unwrap_or(self.none())
    }

    pub fn none(&self) -> Value {
        self.module.int(LABEL_BITS, 0)
    }

    pub fn set(&mut self, value: Value, label: Option<Value>) {
        self.known.extend(label.map(|label| (value, label)));
    }

    /// Calls a function of the runtime that gives a label.
    pub fn ask(&self, cursor: &Cursor, function: &str, arguments: &[Value]) -> Value {
        cursor.call(function, Some(self.none().kind()), arguments)
    }

    pub fn union(&self, cursor: &Cursor, values: &[Value]) -> Option<Value> {
        let mut seen = HashSet::new();
        let labels = values.iter().filter_map(|&value| self.get(value)).filter(|&label| seen.insert(label));
        labels.reduce(|a, b| self.ask(cursor, "__asiago_taint_union", &[a, b]))
    }

    pub fn store(&self, cursor: &Cursor, address: Value, len: Value, label: Option<Value>) {
        if self.module.is_address(address) {
            cursor.call("__asiago_taint_store", None, &[address, len, label.unwrap_or(self.none())]);
        }
    }

    pub fn load(&self, cursor: &Cursor, address: Value, len: Value) -> Option<Value> {
        let load = || self.ask(cursor, "__asiago_taint_load", &[address, len, self.or_none(address)]);
        self.module.is_address(address).then(load)
    }
}
