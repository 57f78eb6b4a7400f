//! Tells `asiago-embed` where this crate's sources are; it compiles them once per flavor.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(own)");
    println!(r#"cargo::rustc-check-cfg=cfg(flavor, values("shadow", "tree", "memory", "taint", "stock"))"#);
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
}
