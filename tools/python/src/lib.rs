//! The compiled part of the Python package. Its classes are described in `python/dexalloc/_native.pyi`.

mod findings;
mod method;
mod options;

use findings::{Finding, Repair};
use options::{File, Options};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, PoisonError};

pyo3::create_exception!(dexalloc, Error, PyException);

/// The app, its mapping, its `.dm` files and the report as JSON.
type Output = (Vec<u8>, Option<Vec<u8>>, Vec<Vec<u8>>, String);

/// An error that names no file of its own is about the app.
fn blame(app: &File, error: &dexalloc::Error) -> PyErr {
    let is_of_app = error.file().is_none() && error.kind() != dexalloc::ErrorKind::InvalidOptions;
    if is_of_app {
        Error::new_err(format!("{}: {error}", dexalloc::printable(&app.0)))
    } else {
        Error::new_err(error.to_string())
    }
}

fn rewrite(py: Python<'_>, app: &File, options: &dexalloc::Options) -> PyResult<Output> {
    let output = py.detach(|| dexalloc::optimize(&app.1, options));
    let output = output.map_err(|error| blame(app, &error))?;
    let report = serde_json::to_string(&output.report);
    let report = report.map_err(|error| Error::new_err(error.to_string()))?;
    Ok((output.bytes, output.mapping, output.dex_metadata, report))
}

#[pyfunction]
fn optimize(py: Python<'_>, app: File, options: Options) -> PyResult<Output> {
    rewrite(py, &app, &options.try_into()?)
}

#[pyfunction]
fn edit(
    py: Python<'_>,
    app: File,
    options: Options,
    callback: Py<PyAny>,
    add: Vec<File>,
    optimize: bool,
) -> PyResult<Output> {
    let mut options = dexalloc::Options::try_from(options)?;
    options.added_classes = File::all_named(add);
    options.registers_only = !optimize;

    // The interpreter may switch threads within a callback, so this lock also keeps the calls from overlapping.
    let raised = Arc::new(Mutex::new(None));
    let shared = Arc::clone(&raised);
    options.edit_methods(move |editor| {
        let mut raised = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if raised.is_none() {
            *raised = method::show(editor, &callback).err();
        }
    });
    let output = rewrite(py, &app, &options);
    let raised = raised.lock().unwrap_or_else(PoisonError::into_inner).take();
    raised.map_or(output, Err)
}

#[pyfunction]
fn verify(py: Python<'_>, app: File, options: Options) -> PyResult<Vec<Finding>> {
    let options = options.try_into()?;
    let verification = py.detach(|| dexalloc::verify(&app.1, &options));
    let findings = verification.map_err(|error| blame(&app, &error))?.findings;
    Ok(findings.into_iter().map(Finding::from).collect())
}

#[pyfunction]
fn repair_smali(
    py: Python<'_>,
    files: Vec<File>,
    grow: bool,
    keep_registers: bool,
    classpath: Vec<File>,
    original: Option<File>,
) -> PyResult<Vec<Repair>> {
    let mut options = dexalloc::smali::Options::default();
    options.grow = grow;
    options.keep_registers = keep_registers;
    options.classpath = File::all_named(classpath);
    options.original = original.map(File::named);
    let files = File::all_named(files);
    let outcomes = py.detach(|| dexalloc::smali::repair(&files, &options));
    let outcomes = outcomes.map_err(|error| Error::new_err(error.to_string()))?;
    let pairs = files.into_iter().zip(outcomes);
    Ok(pairs
        .map(|(file, outcome)| Repair::new(file, outcome))
        .collect())
}

#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| dexalloc_cli::run(args))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::findings::{Finding, Repair, SmaliFinding};
    #[pymodule_export]
    use super::method::{Block, Instruction, Method};
    #[pymodule_export]
    use super::{Error, edit, optimize, repair_smali, run_command, verify};
}
