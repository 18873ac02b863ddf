//! Gathers what the command carries inside itself, since `cargo install` delivers nothing else.
//!
//! Only a release build holds the libraries. Any other uses those beside its executable, so that
//! checking and testing never wait for a nested build.

use std::collections::hash_map::DefaultHasher;
use std::fmt::Write;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LIBRARIES: [&str; 3] = ["msgq", "handles", "preload"];

/// What the libraries are built from, besides their own crates.
const SHARED_SOURCES: [&str; 5] = [
    "crates/abi",
    "crates/inspect",
    "crates/report",
    "Cargo.toml",
    "Cargo.lock",
];

fn main() {
    // Debuggers must find the starter's symbols even when a packager has stripped the command.
    for symbol in [
        "Breakpoint",
        "being_debugged",
        "debug_abort_string",
        "debug_state",
        "i_am_starter",
        "partial_attach_ok",
        "proctable",
        "proctable_size",
    ] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=MPIR_{symbol}");
        println!("cargo::rustc-link-arg-bins=-Wl,--undefined=MPIR_{symbol}");
    }

    let package = variable("CARGO_MANIFEST_DIR");
    let workspace = package.ancestors().nth(2).unwrap();
    let only_linting = env::var_os("CLIPPY_ARGS").is_some();
    let libraries = match variable("PROFILE") == Path::new("release") && !only_linting {
        true => build_libraries(workspace),
        false => Vec::new(),
    };
    let mut digest = DefaultHasher::new();
    for library in &libraries {
        digest.write(&fs::read(library).unwrap());
    }

    let mut code = format!("const DIGEST: &str = \"{:016x}\";\n", digest.finish());
    embed(&mut code, "EMBEDDED_LIBRARIES", &libraries);
    embed(
        &mut code,
        "HEADERS",
        &files(&workspace.join("include"), "h"),
    );
    let modules = files(&workspace.join("crates/handles/mpiscope_gdb"), "py");
    embed(&mut code, "GDB_MODULES", &modules);
    fs::write(variable("OUT_DIR").join("bundle.rs"), code).unwrap();
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap().into()
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    watch(directory);
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut paths = Vec::from_iter(paths.filter(|it| it.extension() == Some(extension.as_ref())));
    paths.sort();
    paths
}

fn embed(code: &mut String, constant: &str, paths: &[PathBuf]) {
    writeln!(code, "const {constant}: &[(&str, &[u8])] = &[").unwrap();
    for path in paths {
        let name = path.file_name().unwrap();
        writeln!(code, "({name:?}, include_bytes!({path:?})),").unwrap();
    }
    writeln!(code, "];").unwrap();
}

fn build_libraries(workspace: &Path) -> Vec<PathBuf> {
    // The outer build holds the lock on its own target directory.
    let (directory, target) = (variable("OUT_DIR").join("target"), variable("TARGET"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--release", "--locked", "--target"]);
    cargo.arg(&target).arg("--target-dir").arg(&directory);
    cargo.env("CARGO_BUILD_BUILD_DIR", &directory);
    for name in LIBRARIES {
        cargo.arg(format!("--package=mpiscope-{name}"));
        watch(&workspace.join("crates").join(name));
    }
    for source in SHARED_SOURCES {
        watch(&workspace.join(source));
    }
    let status = cargo.current_dir(workspace).status().unwrap();
    assert!(status.success(), "cannot build mpiscope's libraries");
    let products = directory.join(target).join("release");
    let path = |name| products.join(format!("libmpiscope_{name}.so"));
    LIBRARIES.map(path).into()
}
