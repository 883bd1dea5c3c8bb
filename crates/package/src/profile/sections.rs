//! The profile of Android 12 and later: a table of sections, each plain or compressed.

use super::{CacheLayout, MAX_INFLATED_BYTES, Patcher, compress, push_u32, with_inflated};
use crate::Error;
use crate::cursor::Cursor;

const DEX_FILES: u32 = 0;
const METHODS: u32 = 3;
const TABLE_OFFSET: usize = 12;
const TABLE_ENTRY_BYTES: usize = 16;
/// Five kinds are defined.
const MAX_SECTIONS: u32 = 64;

struct DexFile {
    method_ids: u32,
    moved: bool,
}

impl Patcher<'_> {
    pub(super) fn sections(&mut self, file: Cursor<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let mut table = file.after(8u8)?;
        let count = table.u32()?;
        if !(1..=MAX_SECTIONS).contains(&count) {
            return Err(file.after(8u8)?.fault(format!("it has {count} sections")));
        }
        out.extend(count.to_le_bytes());
        let (mut dex_files, mut contents, mut total) = (Vec::new(), Vec::new(), 0);
        for position in 0..count {
            let entry = table;
            let (kind, offset, size, inflated_size) =
                (table.u32()?, table.u32()?, table.u32()?, table.u32()?);
            if (kind == DEX_FILES) != (position == 0) {
                return Err(
                    entry.fault("the list of DEX files must be the first section, and only that")
                );
            }
            total += u64::from(size.max(inflated_size));
            if total > MAX_INFLATED_BYTES.into() {
                return Err(entry.fault(format!(
                    "its sections hold more than {} MiB",
                    MAX_INFLATED_BYTES >> 20
                )));
            }
            let mut patch = |section: Cursor<'_>| match kind {
                DEX_FILES => self.dex_files(section, &mut dex_files),
                METHODS => self.methods(section, &dex_files),
                _ => Ok(section.rest().to_vec()),
            };
            let stored = file.after(offset)?.part(size)?;
            let (stored, inflated_size) = if inflated_size == 0 {
                (patch(stored)?, 0)
            } else {
                let section = with_inflated(stored, inflated_size, patch)?;
                (compress(&section), section.len())
            };
            out.extend(kind.to_le_bytes());
            push_u32(
                out,
                TABLE_OFFSET + TABLE_ENTRY_BYTES * count as usize + contents.len(),
            );
            push_u32(out, stored.len());
            push_u32(out, inflated_size);
            contents.extend(stored);
        }
        out.extend(contents);
        Ok(())
    }

    fn dex_files(
        &mut self,
        mut section: Cursor<'_>,
        dex_files: &mut Vec<DexFile>,
    ) -> Result<Vec<u8>, Error> {
        let count = section.u16()?;
        let mut out = count.to_le_bytes().to_vec();
        for _ in 0..count {
            let (old, type_ids, method_ids) = (section.u32()?, section.u32()?, section.u32()?);
            let name_length = section.u16()?;
            let name = section.part(name_length)?;
            let new = self.new_checksum(old, name);
            dex_files.push(DexFile {
                method_ids,
                moved: new != old,
            });
            out.extend(
                [new, type_ids, method_ids]
                    .map(u32::to_le_bytes)
                    .as_flattened(),
            );
            out.extend(name_length.to_le_bytes());
            out.extend(name.rest());
        }
        section.expect_end()?;
        Ok(out)
    }

    fn methods(
        &mut self,
        mut section: Cursor<'_>,
        dex_files: &[DexFile],
    ) -> Result<Vec<u8>, Error> {
        const HOT: u16 = 1;
        let mut out = Vec::new();
        while !section.is_empty() {
            let unknown = section.fault("methods are listed for a DEX file that is not");
            let (index, size) = (section.u16()?, section.u32()?);
            let dex_file = dex_files.get(usize::from(index)).ok_or(unknown)?;
            let mut record = section.part(size)?;
            // Each flag but the hot one has a bit for every method.
            let bits = u64::from((record.after(0u8)?.u16()? & !HOT).count_ones())
                * u64::from(dex_file.method_ids);
            let flags_and_bitmap = record.part(2 + bits.div_ceil(8))?.rest();
            let hot = self.hot_methods(record, CacheLayout::Flat, dex_file.moved)?;
            out.extend(index.to_le_bytes());
            push_u32(&mut out, flags_and_bitmap.len() + hot.len());
            out.extend(flags_and_bitmap);
            out.extend(hot);
        }
        Ok(out)
    }
}
