//! Compiles every Rust snippet in the README and the manual.

// Only doctests use the console here. As a regular dependency, it also enables the `cli` feature
// for `cargo build --workspace` and every driver for this package's binaries.
use yyjob_console as _;

#[cfg(all(doctest, not(last_release)))]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

/// The snippets and examples of the last release, which `tests/compatibility` extracts.
#[cfg(all(doctest, last_release))]
mod last_release {
    include!(env!("YYJOB_RELEASE_MODULES"));
}
