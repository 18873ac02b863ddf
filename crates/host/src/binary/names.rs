//! Functions' names as their authors wrote them.

use cpp_demangle::{DemangleOptions, Symbol};

/// What compilers append to the name of a function that they have split or specialised.
const CLONE_MARKS: &[&str] = &[
    ".cold",
    ".constprop.",
    ".isra.",
    ".part.",
    ".lto_priv.",
    ".llvm.",
    "@",
];

/// Demangles a C++, Rust or Fortran symbol. C++ parameters are left out: the line tells overloads
/// apart.
pub fn demangle(symbol: &str) -> String {
    let end = CLONE_MARKS
        .iter()
        .filter_map(|mark| symbol.find(mark))
        .min();
    let symbol = &symbol[..end.unwrap_or(symbol.len())];
    addr2line::demangle(symbol, gimli::DW_LANG_Rust)
        .or_else(|| cpp(symbol))
        .or_else(|| fortran_module(symbol))
        .unwrap_or_else(|| symbol.to_owned())
}

pub fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

fn cpp(symbol: &str) -> Option<String> {
    // Without the prefix, a C function called `f` would be taken for the type `float`.
    let parsed = is_mangled(symbol).then(|| Symbol::new(symbol).ok())??;
    let options = DemangleOptions::new().no_params().no_return_type();
    parsed.demangle_with_options(&options).ok()
}

/// gfortran writes `__module_MOD_procedure`.
fn fortran_module(symbol: &str) -> Option<String> {
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("f", "f"),
            ("exchange.constprop.0.isra.0", "exchange"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("clock_nanosleep@GLIBC_2.2.5", "clock_nanosleep"),
            ("_ZN4halo4Grid8exchangeEi", "halo::Grid::exchange"),
            ("_ZN4halo4swapIdEEvPT_.cold", "halo::swap<double>"),
            ("_ZN4halo8exchange17h0123456789abcdefE", "halo::exchange"),
            ("_RNvCs1234_4halo8exchange", "halo::exchange"),
            ("__halo_MOD_exchange", "halo::exchange"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}
