//! Programs that exercise the plain Java libraries of the corpus on ART.

use crate::find::{existing, testdata};
use crate::oracle::Oracle;
use crate::{TempDir, scratch};
use std::path::{Path, PathBuf};

/// A compiled driver. It prints the same with any correct copy of its library, whatever became of lines and frames.
#[derive(Debug)]
pub struct Driver {
    art: Oracle,
    class: &'static str,
    folder: TempDir,
}

impl Driver {
    /// For `gson.r8.dex` and `gson.r8-api21.dex`.
    pub fn gson() -> Option<Driver> {
        Driver::compile("GsonDriver", "/usr/share/java/gson.jar")
    }

    /// For `commons-math3.dx.dex` and `commons-math3.r8.dex`.
    pub fn commons_math() -> Option<Driver> {
        Driver::compile("MathDriver", "/usr/share/java/commons-math3.jar")
    }

    fn compile(class: &'static str, library: &str) -> Option<Driver> {
        let library = existing(library.into(), "scripts/test installs it on Debian 12")?;
        let driver = Driver {
            art: Oracle::find()?,
            class,
            folder: scratch(),
        };
        let sources = [class, "Sweep"].map(|name| testdata(&format!("drivers/{name}.java")));
        driver
            .art
            .compile_java(&sources, &[&library], &driver.dex());
        Some(driver)
    }

    fn dex(&self) -> PathBuf {
        self.folder.path().join("driver.dex")
    }

    /// Fails the test, with the first line that differs, unless every copy computes what `original` does.
    #[track_caller]
    pub fn assert_same_output(&self, original: &Path, copies: &[&Path]) {
        let output = |library: &Path| self.art.run(&[&self.dex(), library], self.class, &[]);
        let expected = output(original);
        assert!(
            expected.lines().count() > 1000,
            "{} stops early:\n{expected}",
            self.class
        );
        for copy in copies {
            let actual = output(copy);
            for (number, (expected, actual)) in expected.lines().zip(actual.lines()).enumerate() {
                assert_eq!(
                    expected,
                    actual,
                    "line {} differs with {copy:?}",
                    number + 1
                );
            }
            assert_eq!(
                expected.len(),
                actual.len(),
                "the output has another length with {copy:?}"
            );
        }
    }
}
