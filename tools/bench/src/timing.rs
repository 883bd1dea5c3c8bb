//! The time and memory of whole processes.

use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

pub fn measure(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let end = command
        .stdout(Stdio::null())
        .spawn()
        .and_then(|mut child| child.wait4());
    let seconds = start.elapsed().as_secs_f64();
    let end = end.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        end.status.success(),
        "{command:?} ended with {}",
        end.status
    );
    let cpu_seconds = (end.rusage.utime + end.rusage.stime).as_secs_f64();
    Ok(Cost {
        seconds,
        cpu_seconds,
        peak_mib: end.rusage.maxrss as f64 / f64::from(1 << 20),
    })
}

/// Runs the commands in turn, `rounds` times, so that a change in the machine's speed touches all alike.
pub fn alternate<const N: usize>(
    rounds: u32,
    mut commands: [Command; N],
) -> Result<Vec<[Cost; N]>> {
    let round = |_| {
        let costs = commands
            .iter_mut()
            .map(measure)
            .collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|place| costs[place]))
    };
    (0..rounds).map(round).collect()
}

pub fn median<T>(samples: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut figures: Vec<f64> = samples.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    (figures[(figures.len() - 1) / 2] + figures[figures.len() / 2]) / 2.0
}
