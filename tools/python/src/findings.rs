//! What verifying an app and repairing smali give, as Python objects.

use dexalloc::verify::Severity;
use dexalloc::{NamedFile, smali};
use pyo3::prelude::*;

#[pyclass(module = "dexalloc", frozen, get_all)]
pub struct Finding {
    severity: &'static str,
    dex: String,
    method: String,
    address: u32,
    message: String,
}

#[pyclass(module = "dexalloc", frozen, get_all)]
#[derive(Clone)]
pub struct SmaliFinding {
    line: u32,
    column: u32,
    message: String,
    hint: String,
}

#[pyclass(module = "dexalloc", frozen, get_all)]
pub struct Repair {
    text: String,
    methods: Vec<String>,
    errors: Vec<SmaliFinding>,
    warnings: Vec<SmaliFinding>,
}

#[pymethods]
impl Finding {
    fn __repr__(&self) -> String {
        let (method, address, message) = (&self.method, self.address, &self.message);
        dexalloc::printable(&format!("<Finding {method} at {address:#x}: {message}>"))
    }
}

#[pymethods]
impl SmaliFinding {
    fn __repr__(&self) -> String {
        let (line, column, message) = (self.line, self.column, &self.message);
        format!("<SmaliFinding {line}:{column}: {message}>")
    }
}

impl From<dexalloc::verify::Finding> for Finding {
    fn from(finding: dexalloc::verify::Finding) -> Self {
        Finding {
            severity: match finding.severity {
                Severity::Lock => "lock",
                Severity::Unchecked => "unchecked",
                _ => "invalid",
            },
            dex: finding.dex,
            method: finding.method,
            address: finding.address,
            message: finding.message,
        }
    }
}

impl From<smali::Finding> for SmaliFinding {
    fn from(finding: smali::Finding) -> Self {
        SmaliFinding {
            line: finding.line,
            column: finding.column,
            message: finding.message,
            hint: finding.hint,
        }
    }
}

impl Repair {
    pub fn new(given: NamedFile, outcome: smali::Outcome) -> Repair {
        let methods = outcome.methods.into_iter();
        Repair {
            text: String::from_utf8_lossy(&outcome.text.unwrap_or(given.bytes)).into_owned(),
            methods: methods.map(|repaired| repaired.method).collect(),
            errors: outcome.errors.into_iter().map(Into::into).collect(),
            warnings: outcome.warnings.into_iter().map(Into::into).collect(),
        }
    }
}
