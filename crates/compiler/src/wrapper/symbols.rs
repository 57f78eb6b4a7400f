//! The global symbols of a unit or a foreign object.

use anyhow::Result;
use asiago_variant::section::Role;
use object::{Object, ObjectSymbol};

use crate::llvm::{Linkage, Module};

#[derive(Default)]
pub struct Symbols {
    pub defined: Vec<String>,
    pub undefined: Vec<String>,
}

pub fn is_bitcode(code: &[u8]) -> bool {
    code.starts_with(b"BC\xc0\xde")
}

impl Symbols {
    pub fn of_bitcode(bitcode: &[u8]) -> Result<Self> {
        let (module, mut symbols) = (Module::parse_symbols(bitcode)?, Self::default());
        let globals = module.functions().into_iter().chain(module.aliases()).chain(module.variables());
        for global in globals.filter(|global| global.linkage() != Linkage::Local) {
            let is_elsewhere = global.is_declaration() || global.linkage() == Linkage::AvailableExternally;
            symbols.add(global.name(), is_elsewhere);
        }
        Ok(symbols)
    }

    /// It may be bitcode too.
    pub fn of_object(code: &[u8]) -> Result<Self> {
        if is_bitcode(code) {
            return Self::of_bitcode(code);
        }
        let mut symbols = Self::default();
        for symbol in object::File::parse(code)?.symbols().filter(ObjectSymbol::is_global) {
            symbols.add(String::from_utf8_lossy(symbol.name_bytes()?).into_owned(), symbol.is_undefined());
        }
        Ok(symbols)
    }

    fn add(&mut self, name: String, is_undefined: bool) {
        if is_undefined { &mut self.undefined } else { &mut self.defined }.push(name);
    }

    pub fn role(&self) -> Role {
        Role::of(&self.defined, &self.undefined)
    }
}
