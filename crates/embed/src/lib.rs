pub static MIN_SHADOW: &[u8] = &[];
pub static TREE: &[u8] = &[];
pub static MEMORY: &[u8] = &[];
pub static STOCK: &[u8] = &[];
