//! Removes half-written outputs when the user or a build system interrupts a run.

use dexalloc_package::StagedFile;

/// The process still dies of the signal, so that a shell stops the loop or script that started it.
#[cfg(unix)]
pub fn clean_up_on_interrupt() -> anyhow::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            StagedFile::abandon_all(|| signal_hook::low_level::emulate_default_handler(signal))
                .ok();
        }
    })?;
    Ok(())
}

#[cfg(windows)]
pub fn clean_up_on_interrupt() -> anyhow::Result<()> {
    /// The status that shells give a command which Ctrl-C ended.
    const INTERRUPTED: i32 = 130;

    ctrlc::set_handler(|| StagedFile::abandon_all(|| std::process::exit(INTERRUPTED)))?;
    Ok(())
}
