//! What a run gains in a download: from a store, and directly as a signed file.

use super::package::Package;
use crate::{Options, Report};
use dexalloc_input::download::{DownloadWithoutCode, FIRST_SDK_WITHOUT_V1, v1_signature_bytes};
use dexalloc_input::format::Format;
use dexalloc_input::{App, Form};
use dexalloc_package::manifest::Manifest;
use dexalloc_report::Change;
use std::io::{self, Write};

/// `apksigner` fills a page with the signing block, and pads the entries before it to a whole page.
const SIGNER_PAGE_BYTES: u64 = 4096;

/// The sizes of one DEX entry, with those of the entries that its classes have spilled into.
pub(super) struct DexSizes {
    pub(super) place: String,
    /// Under zlib at level 6.
    pub(super) deflated: Change,
    /// As a store sends it.
    pub(super) sent: Change,
    /// Its new size if it is stored in the input, and otherwise zero.
    pub(super) was_stored: u64,
}

/// Passes an archive on, and keeps its bytes so that they can be measured.
pub(super) struct Copying<'a> {
    pub(super) out: &'a mut dyn Write,
    pub(super) copy: &'a mut Vec<u8>,
}

impl Write for Copying<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.out.write(bytes)?;
        self.copy.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Whether the new bytes of this package are needed to tell the download.
pub(super) fn is_streamed(package: &Package<'_>, others: &DownloadWithoutCode) -> bool {
    let mut code = package.dex_sizes.iter();
    others.stream_size.is_some() && code.any(|dex| others.places.contains(&dex.place))
}

/// The change of [`App::stream_size`], given the new bytes of each package that [`is_streamed`].
fn change_of_streams(others: &DownloadWithoutCode, archives: &[Vec<u8>]) -> Option<i64> {
    // The output is whole by now, so a failure to measure it only leaves the sum over its entries to count.
    let size = |bytes: &Vec<u8>| App::from_bytes(bytes).ok()?.stream_size().ok()?;
    let after: u64 = archives.iter().map(size).sum::<Option<_>>()?;
    Some(after as i64 - others.stream_size? as i64)
}

/// Adds the downloads to a report that has the size of the output and of the old signature.
pub(super) fn report(
    app: &App<'_>,
    manifest: &Manifest,
    packages: &[Package<'_>],
    others: &DownloadWithoutCode,
    streamed: &[Vec<u8>],
    options: &Options,
    report: &mut Report,
) {
    let (mut download, mut deflated) = (Change::new(others.bytes, others.bytes), Change::default());
    let (mut stored, mut stored_when_deflated) = (0, 0);
    let all = packages.iter().flat_map(|package| &package.dex_sizes);
    for dex in all.filter(|dex| others.places.contains(&dex.place)) {
        download.add(dex.sent);
        deflated.add(dex.deflated);
        if dex.was_stored > 0 {
            stored += dex.was_stored;
            stored_when_deflated += dex.deflated.after;
        }
    }
    for (place, sent) in packages.iter().flat_map(|package| &package.other_sizes) {
        if others.places.contains(place) {
            download.after = (download.after + sent.after).saturating_sub(sent.before);
        }
    }
    if let Some(change) = change_of_streams(others, streamed) {
        download.after = download.before.saturating_add_signed(change);
    }
    (report.download, report.dex_download) = (Some(download), Some(deflated));
    report.device = others.device;
    if let (Form::Archive, [package]) = (app.form(), packages)
        && package.part.format == Format::Apk
    {
        let direct = direct_download(package, manifest, report);
        report.direct_download = Some(direct);
        if stored > 0 && !options.deflate_dex && !manifest.uses_embedded_dex {
            let percent = 100 * stored.saturating_sub(stored_when_deflated) / direct.after;
            report.notes.push(format!(
                "the DEX files are stored, so the direct download gains less; --deflate-dex would take {percent}% off \
                 it, but {}",
                cost_of_deflating(stored)
            ));
        }
    }
    if stored > 0 && options.deflate_dex {
        report.notes.push(format!(
            "the DEX files are now deflated, so {}",
            cost_of_deflating(stored)
        ));
    }
}

fn cost_of_deflating(dex_bytes: u64) -> String {
    let kilobytes = dex_bytes.div_ceil(1000);
    format!(
        "a device must extract them when it installs the app, and keep that copy of {kilobytes} KB"
    )
}

/// The APK as it is, and the output once it is signed. An input without a signature gets one too.
fn direct_download(package: &Package<'_>, manifest: &Manifest, report: &Report) -> Change {
    let archive = &package.part.archive;
    let v1 = match report.signature_bytes - archive.signing_block_size() {
        0 if manifest.min_sdk < Some(FIRST_SDK_WITHOUT_V1) => {
            v1_signature_bytes(archive.entries().len() as u64)
        }
        as_before => as_before,
    };
    // The entries of scheme v1 have a size that depends on the signer. Unless they are few, that is uncertain by more
    // than a page, and so the padding after them is an average.
    let signature = |directory_offset: u64| match v1 {
        ..SIGNER_PAGE_BYTES => {
            (directory_offset + v1).next_multiple_of(SIGNER_PAGE_BYTES) - directory_offset
                + SIGNER_PAGE_BYTES
        }
        _ => v1 + SIGNER_PAGE_BYTES / 2 + SIGNER_PAGE_BYTES,
    };
    let missing = if report.signature_bytes == 0 {
        signature(archive.directory_offset())
    } else {
        0
    };
    Change::new(
        archive.size() + missing,
        report.file_bytes.after + signature(package.new_directory_offset),
    )
}
