//! Compiles the MPIR starter's variables.

fn main() {
    let source = "src/launch/starter.c";
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new().file(source).flag("-g").compile("starter");
}
