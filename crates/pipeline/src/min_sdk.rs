//! The lowest API level of an app, by which the rules for devices go.

use crate::Options;
use dexalloc_dex::Marker;
use dexalloc_report::{MinSdk, MinSdkSource};

/// The first of these that gives a level counts. `of_versions` is the lowest that the version of a DEX file allows.
/// Where the markers disagree, the lowest level is the safe one.
pub fn choose_min_sdk(
    options: &Options,
    of_manifest: Option<u32>,
    markers: &[Marker],
    of_versions: Option<u32>,
) -> MinSdk {
    let known = |value: Option<u32>, source| value.map(|value| MinSdk::new(value, source));
    let marked = markers.iter().filter_map(|marker| marker.min_api);
    known(options.min_sdk, MinSdkSource::Option)
        .or(known(of_manifest, MinSdkSource::Manifest))
        .or(known(marked.min(), MinSdkSource::Marker))
        .unwrap_or(MinSdk::new(
            of_versions.unwrap_or(1),
            MinSdkSource::DexVersion,
        ))
}
