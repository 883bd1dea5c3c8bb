//! The main input and output of a run: one file each, or two folders of split APKs.

use crate::files;
use anyhow::{Context, ensure};
use dexalloc::{NamedFile, Options, Output};
use dexalloc_package::StagedFile;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

pub enum App {
    File {
        input: Option<File>,
        output: StagedFile,
    },
    Splits {
        splits: Vec<NamedFile>,
        folder: PathBuf,
    },
}

impl App {
    pub fn open(input: &Path, output: &Path) -> anyhow::Result<App> {
        if input.is_dir() {
            let splits = files::read_splits(input)?;
            ensure!(
                output != Path::new("-") && (output.is_dir() || !output.exists()),
                "{} is a folder of split APKs, so the output must be a folder too",
                input.display()
            );
            return Ok(App::Splits {
                splits,
                folder: output.to_owned(),
            });
        }
        let (input, output) = (files::open(input)?, StagedFile::create(output)?);
        ensure!(
            !(output.is_standard_output() && io::stdout().is_terminal()),
            "standard output is a terminal, and the result is binary: redirect it, or name a file"
        );
        Ok(App::File {
            input: Some(input),
            output,
        })
    }

    pub fn optimize(&mut self, options: &Options) -> Result<Output, dexalloc::Error> {
        match self {
            App::File { input, output } => {
                dexalloc::optimize_file(input.take().expect("an app is run once"), output, options)
            }
            App::Splits { splits, .. } => dexalloc::optimize_splits(splits, options),
        }
    }

    /// The new files, ready to take their places.
    pub fn finish(self, result: &Output) -> anyhow::Result<Vec<StagedFile>> {
        match self {
            App::File { output, .. } => Ok(vec![output]),
            App::Splits { splits, folder } => {
                fs::create_dir_all(&folder)
                    .with_context(|| format!("cannot write {}", folder.display()))?;
                let new = splits.iter().zip(&result.splits);
                new.map(|(split, bytes)| {
                    Ok(StagedFile::with_contents(&folder.join(&split.name), bytes)?)
                })
                .collect()
            }
        }
    }
}
