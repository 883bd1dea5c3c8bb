//! Support for the tests of dexalloc: outside tools and data, the ART oracle, generated programs and mutants.
//!
//! Whatever may be missing from a machine is found by a function that returns an `Option`. On `None` it has already
//! said that the test is skipped, so the test just returns. With `CI=true` it fails the test instead.

mod drivers;
mod find;
mod generator;
mod listing;
mod mutation;
mod oracle;
mod process;
pub mod programs;
mod random;
mod replace;
mod tangles;
mod trial;

pub use drivers::Driver;
pub use find::{art_suite, corpus, corpus_programs, is_thorough, repository, skip, testdata, tool};
pub use generator::{Generator, debug_info, generated_case, replace_methods};
pub use listing::{Throwing, throwing_instructions};
pub use mutation::{Mutation, Victim};
pub use oracle::{Finding, Oracle, Smali, Verdict, expected_output, main_class};
pub use process::{Outcome, run, succeed};
pub use random::Random;
pub use replace::{NewCode, replace_code};
pub use tangles::tangled_class;
pub use tempfile::TempDir;
pub use trial::Trial;

/// A new empty folder, removed when dropped.
pub fn scratch() -> TempDir {
    tempfile::Builder::new()
        .prefix("dexalloc-test-")
        .tempdir()
        .expect("a temporary folder")
}
