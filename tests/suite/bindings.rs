//! The committed Rust bindings must say what the headers in `include/` say.

use std::fs;

use mpiscope_tests::repository;

const PREAMBLE: &str =
    "//! Generated from `include/` by `UPDATE=1 tests/run bindings`. Do not edit.\n";

fn generate() -> String {
    let mut headers: Vec<_> = fs::read_dir(repository().join("include"))
        .unwrap()
        .map(|entry| entry.unwrap().path().display().to_string())
        .collect();
    headers.sort();
    let bindings = bindgen::builder()
        .headers(headers)
        .allowlist_file(".*/include/(mqs|mpidbg|mpiscope)[.]h")
        .ignore_functions()
        .blocklist_var("mpidbg_.*")
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .generate_comments(false)
        .disable_header_comment()
        .generate();
    // Results are passed as `int`, but C gives an enum with no negative value an unsigned type.
    let bindings = bindings.unwrap().to_string();
    let lines = bindings
        .lines()
        .map(|line| match line.starts_with("pub type _bindgen_ty_") {
            true => line.replace("c_uint", "c_int") + "\n",
            false => line.to_owned() + "\n",
        });
    PREAMBLE.to_owned() + &lines.collect::<String>()
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs libclang, which tests/run installs"
)]
fn bindings_match_the_headers() {
    let (path, generated) = (repository().join("crates/abi/src/sys.rs"), generate());
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "run: UPDATE=1 tests/run bindings"
    );
}
