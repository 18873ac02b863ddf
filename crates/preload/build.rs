//! Compiles the C declarations from which debuggers learn the MPIR variables' types.

fn main() {
    let source = "src/mpir/types.c";
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new()
        .file(source)
        .flags(["-g", "-fcommon"])
        .link_lib_modifier("+whole-archive")
        .compile("mpir_types");
}
