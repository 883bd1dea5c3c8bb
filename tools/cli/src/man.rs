//! `dexalloc man`: one page for the command and all its subcommands.

use crate::{Cli, console};
use clap::CommandFactory;
use clap_mangen::Man;
use std::io::Write;
use std::process::ExitCode;

pub fn run() -> anyhow::Result<ExitCode> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let whole = Man::new(command.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    for subcommand in command.get_subcommands() {
        let part = Man::new(subcommand.clone());
        let mut sections = Vec::new();
        part.render_description_section(&mut sections)?;
        part.render_synopsis_section(&mut sections)?;
        part.render_options_section(&mut sections)?;
        writeln!(
            page,
            ".SH \"DEXALLOC {}\"",
            subcommand.get_name().to_uppercase()
        )?;
        page.extend(
            String::from_utf8(sections)?
                .replace("\n.SH ", "\n.SS ")
                .bytes(),
        );
    }
    whole.render_extra_section(&mut page)?;
    console::data(String::from_utf8(page)?.replace(".SH EXTRA", ".SH \"EXIT STATUS\""))?;
    Ok(ExitCode::SUCCESS)
}
