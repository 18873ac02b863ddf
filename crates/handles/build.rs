//! Keeps the plugin mapped after `dlclose`: a debugger may still hold strings that it returned.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
