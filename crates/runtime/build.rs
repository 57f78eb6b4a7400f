//! Tells `asiago-embed` where this crate's sources are; it compiles them once per flavor.
//!
//! Each line of `flavors.txt` has a flavor's name, and then the other `cfg` names that hold for it.

fn main() {
    for mut words in include_str!("flavors.txt").lines().map(str::split_whitespace) {
        let flavor = words.next().expect("no line is empty");
        println!(r#"cargo::rustc-check-cfg=cfg(flavor, values("{flavor}"))"#);
        words.for_each(|name| println!("cargo::rustc-check-cfg=cfg({name})"));
    }
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
}
