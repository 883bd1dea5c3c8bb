//! Each stage of the pipeline on one thread, on the DEX file that `DEXALLOC_BENCH_DEX` names or on the sample app.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use dexalloc::Effort;
use dexalloc::stages::{STAGES, time_stages};
use std::{env, fs};

const SAMPLE: &[u8] = include_bytes!("../testdata/sample/sample.dex");
const MIN_SDK: u32 = 21;

fn stages(criterion: &mut Criterion) {
    let chosen =
        env::var_os("DEXALLOC_BENCH_DEX").map(|path| fs::read(path).expect("a readable DEX file"));
    let dex = chosen.as_deref().unwrap_or(SAMPLE);
    let mut group = criterion.benchmark_group("stage");
    group
        .sample_size(10)
        .throughput(Throughput::Bytes(dex.len() as u64));
    for (place, stage) in STAGES.into_iter().enumerate() {
        // A stage works on what those before it leave, so all run and one is timed.
        let time_once =
            |_| time_stages(dex, MIN_SDK, Effort::Default).expect("a valid DEX file")[place];
        group.bench_function(stage, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(time_once).sum())
        });
    }
}

criterion_group!(benches, stages);
criterion_main!(benches);
