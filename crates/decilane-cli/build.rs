//! Links the command at a fixed address if it has DataFusion.
//!
//! Otherwise the loader would patch a quarter of a million pointers first, which triples the time that
//! any call takes to start.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| var(name).is_ok_and(|own| own == value);
    let is_static =
        var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    let is_glibc = is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu");
    if is("CARGO_FEATURE_SQL", "1") && is_glibc && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
