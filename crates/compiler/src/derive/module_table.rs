//! Describes a variant's modules to the runtime, as an array of [`asiago_abi::Module`], and lists the
//! variables that two of them define.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;

use super::binding::{Binding, suffixed};

/// Constructors up to this priority are the sanitizers', and run before all modules' own.
pub const LAST_RESERVED_PRIORITY: u32 = 100;

/// The sections that a module's objects were given.
#[derive(Default)]
pub struct Sections {
    /// Priorities.
    pub constructors: BTreeSet<u32>,
    pub destructors: BTreeSet<u32>,
    /// At least the sizes of a plugin's variables, with and without a first value.
    pub variables: [u64; 2],
    pub has_thread_locals: bool,
    /// Those that the program finds through `__start_` and `__stop_`.
    pub named: HashSet<String>,
}

pub fn array_section(kind: &str, module: usize, priority: u32) -> String {
    format!("asiago_{kind}_{module}_{priority}")
}

pub fn variable_sections(module: usize) -> [String; 2] {
    ["data", "bss"].map(|kind| format!("asiago_{kind}_{module}"))
}

/// The fields that the link fills in.
const GIVEN_FIELDS: usize = 9;

pub fn assembly(binding: &Binding, sections: &[Sections]) -> Result<String> {
    let mut table = Table::default();
    let mut entries = String::new();
    let calls_dlopen = binding.modules.iter().any(|module| !module.path.as_os_str().is_empty());
    for (index, (module, sections)) in binding.modules.iter().zip(sections).enumerate() {
        let names: Vec<_> = module.names.iter().map(|name| table.string(name.as_bytes())).collect();
        let mut exports = Vec::new();
        for name in module.exports.iter().filter(|name| index > 0 && binding.exports(index, name)) {
            // Without `dlopen`, only `RTLD_NEXT` leads here, and only for a name that an earlier module has.
            let own = binding.definition_name(index, name);
            if !binding.definitions[index][name].is_thread_local && (calls_dlopen || own != *name) {
                exports.extend([table.string(name.as_bytes()), format!("\"{own}\"")]);
            }
        }
        let bounds = |section: String| [format!("__start_{section}"), format!("__stop_{section}")];
        let [constructors, destructors] = [("init", &sections.constructors), ("fini", &sections.destructors)]
            .map(|(kind, priorities)| {
                let arrays = priorities.iter().map(|&priority| array_section(kind, index, priority));
                arrays.flat_map(bounds).collect::<Vec<_>>()
            });
        let mut variables = Vec::new();
        for (section, size) in variable_sections(index).into_iter().zip(sections.variables) {
            if size > 0 {
                variables.extend(bounds(section));
                variables.push(table.add(".bss", &format!(".zero {size}")));
            }
        }
        let needs: Vec<_> = module.needs.iter().map(|needed| format!(".Lmodule{needed}")).collect();
        let fields: [String; GIVEN_FIELDS] = [
            table.string(module.path.as_os_str().as_bytes()),
            table.list(&names),
            table.list(&exports),
            table.list(&needs),
            table.list(&constructors),
            table.list(&destructors),
            table.list(&variables),
            u8::from(module.is_plugin).to_string(),
            u8::from(!module.is_plugin || sections.has_thread_locals).to_string(),
        ];
        let [handle, dlsym, atexit] = ["__dso_handle", "dlsym", "atexit"].map(|name| suffixed(name, index));
        let rest = size_of::<asiago_abi::Module>() - 8 * GIVEN_FIELDS;
        writeln!(
            entries,
            ".weak {handle}\n{handle}:\n.Lmodule{index}: .quad {}\n.zero {rest}",
            fields.join(", ")
        )?;
        writeln!(table.text, ".text\n.weak {dlsym}\n{dlsym}: movl ${index}, %edx\njmp __asiago_dlsym")?;
        writeln!(
            table.text,
            ".weak {atexit}\n{atexit}: xorl %esi, %esi\nmovl $.Lmodule{index}, %edx\njmp __cxa_atexit"
        )?;
    }
    let mut duplicates = Vec::new();
    for index in 0..binding.modules.len() {
        for [first, second] in binding.duplicates(index) {
            duplicates.extend([format!(".Lmodule{index}"), format!("\"{first}\""), format!("\"{second}\"")]);
        }
    }
    let duplicates = table.list(&duplicates);
    let mut text = table.text;
    writeln!(text, ".globl __asiago_duplicates\n.set __asiago_duplicates, {duplicates}")?;
    writeln!(text, ".data\n.balign 8\n.globl __asiago_modules, __asiago_modules_end")?;
    writeln!(text, "__asiago_modules:\n{entries}__asiago_modules_end:")?;
    writeln!(text, ".section .init_array.{LAST_RESERVED_PRIORITY}, \"aw\", @init_array")?;
    writeln!(text, ".balign 8\n.quad __asiago_load_modules")?;
    writeln!(text, ".section .note.GNU-stack, \"\", @progbits")?;
    Ok(text)
}

/// The symbols that other shared libraries could see in the user's build.
pub fn dynamic_list(binding: &Binding) -> String {
    let mut list = String::from("{\n__asiago_modules;\n");
    for (index, module) in binding.modules.iter().enumerate() {
        let is_seen = |name: &&String| binding.global_owner(name) == Some(index);
        let names = module.exports.iter().filter(is_seen).map(|name| binding.definition_name(index, name));
        list.extend(names.map(|name| format!("\"{name}\";\n")));
    }
    list + "};\n"
}

/// What the entries point to.
#[derive(Default)]
struct Table {
    text: String,
    labels: usize,
}

impl Table {
    /// Returns its label.
    fn add(&mut self, section: &str, contents: &str) -> String {
        self.labels += 1;
        let label = format!(".Ldata{}", self.labels);
        self.text += &format!(".section {section}\n.balign 8\n{label}: {contents}\n");
        label
    }

    fn string(&mut self, bytes: &[u8]) -> String {
        let escaped: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        self.add(".rodata", &format!(".asciz \"{escaped}\""))
    }

    /// The zeros at the end make a whole entry of any list.
    fn list(&mut self, words: &[String]) -> String {
        let words: String = words.iter().map(|word| format!(".quad {word}\n")).collect();
        self.add(".data.rel.ro, \"aw\"", &format!("{words}.zero 24"))
    }
}
