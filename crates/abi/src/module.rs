//! The table of the shared libraries that are linked into a variant.

/// One library, or the executable, which comes first. Every field is a word, and every list ends in a zero.
#[repr(C)]
pub struct Module {
    /// A C string: the file that `dlopen` may name.
    pub path: usize,
    /// A list of C strings: the names without a folder that it may use.
    pub names: usize,
    /// A list of pairs: the name and the address of an exported symbol.
    pub exports: usize,
    /// A list of the modules that it needs.
    pub needs: usize,
    /// Lists of pairs: the start and the end of an array of functions.
    pub constructors: usize,
    pub destructors: usize,
    /// A list of triples: the start and the end of the variables that unloading resets, and room for a copy.
    pub variables: usize,
    pub is_plugin: usize,
    /// Whether `dlclose` leaves it loaded.
    pub stays: usize,

    // The runtime's, and zero at first.
    pub users: usize,
    pub is_global: usize,
    /// The module that finished loading before this one.
    pub previous: usize,
}
