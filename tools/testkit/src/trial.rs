//! One generated program, rewritten by the `dexalloc` binary and compared with the original on ART.

use crate::{Generator, Oracle, run};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program on disk, with what it prints.
pub struct Trial<'a> {
    art: &'a Oracle,
    generator: &'a Generator,
    input: PathBuf,
    with_lines: bool,
    expected: Vec<String>,
}

impl<'a> Trial<'a> {
    /// Writes the program of `seed` into `folder`. With `with_lines`, stack traces must keep their lines.
    pub fn new(
        art: &'a Oracle,
        generator: &'a Generator,
        seed: u64,
        folder: &Path,
        with_lines: bool,
    ) -> Trial<'a> {
        let input = folder.join(format!("{seed}.dex"));
        fs::write(&input, generator.program(seed)).expect("a writable folder");
        let findings = art.verify(&input).findings;
        assert!(
            findings.is_empty(),
            "the generator made invalid code in {input:?}: {findings:#?}"
        );
        Trial {
            art,
            generator,
            with_lines,
            expected: generator.run(&input, with_lines),
            input,
        }
    }

    /// The share of calls that end in a return. A generator whose programs mostly throw tests little.
    pub fn share_that_returns(&self) -> f64 {
        let calls = || {
            self.expected
                .iter()
                .flat_map(|line| line.split(' ').skip(1))
        };
        calls().filter(|call| !call.starts_with('!')).count() as f64 / calls().count() as f64
    }

    fn report(&self) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.input.with_extension("json")).expect("a report"))
            .expect("JSON")
    }

    /// The passes that found nothing to do in the last call of [`Trial::faults`].
    pub fn idle_passes(&self) -> Vec<String> {
        let report = self.report();
        let passes = report["passes"]
            .as_array()
            .expect("a list of passes")
            .iter();
        passes
            .filter(|pass| pass["units"]["before"] == pass["units"]["after"])
            .map(|pass| pass["name"].to_string())
            .collect()
    }

    /// Runs `dexalloc optimize` with `flags`, and lists all that went wrong. The output stays beside the input.
    pub fn faults(&self, dexalloc: &Path, flags: &[&str]) -> Vec<String> {
        let (output, report) = (
            self.input.with_extension("out.dex"),
            self.input.with_extension("json"),
        );
        let mut command = Command::new(dexalloc);
        command
            .arg("optimize")
            .arg(&self.input)
            .arg("-o")
            .arg(&output)
            .arg("--report")
            .arg(&report);
        let outcome = run(command.arg("--quiet").args(flags));
        if outcome.status != Some(0) {
            return vec![format!(
                "dexalloc ends with {:?}: {}",
                outcome.status, outcome.stderr
            )];
        }
        let (report, mut faults) = (self.report(), Vec::new());
        for outcome in ["skipped", "rejected"] {
            let methods = report[outcome].as_array().expect("a list of methods");
            faults.extend(methods.iter().map(|method| format!("{outcome}: {method}")));
        }
        if flags.contains(&"--force-rewrite") && report["methods"]["unchanged"] != 0 {
            faults.push(format!(
                "not every method is rewritten: {}",
                report["methods"]
            ));
        }
        let findings = self.art.verify(&output).findings;
        faults.extend(
            findings
                .iter()
                .map(|finding| format!("{} {}: {}", finding.kind, finding.method, finding.message)),
        );
        if findings.iter().all(|finding| !finding.is_failure()) {
            let actual = self.generator.run(&output, self.with_lines);
            let differing = self
                .expected
                .iter()
                .zip(&actual)
                .filter(|(expected, actual)| expected != actual);
            faults.extend(
                differing
                    .map(|(expected, actual)| format!("prints {actual} in place of {expected}")),
            );
        }
        faults
    }
}
