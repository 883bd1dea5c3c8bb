//! The profiles of Android 7 to 11: one record for each DEX file.

use super::{CacheLayout, Patcher, compress, push_u32, with_inflated};
use crate::Error;
use crate::cursor::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Interleaved,
    HeadersFirst,
}

struct Header<'a> {
    name: Cursor<'a>,
    classes: u16,
    method_bytes: u32,
    checksum: u32,
    /// From version 009 on, a record ends in two bits for each of this many methods.
    method_ids: Option<u32>,
}

impl<'a> Header<'a> {
    fn read(from: &mut Cursor<'a>, has_bitmap: bool) -> Result<Self, Error> {
        let (name_length, classes, method_bytes, checksum) =
            (from.u16()?, from.u16()?, from.u32()?, from.u32()?);
        let method_ids = has_bitmap.then(|| from.u32()).transpose()?;
        Ok(Header {
            name: from.part(name_length)?,
            classes,
            method_bytes,
            checksum,
            method_ids,
        })
    }
}

impl Patcher<'_> {
    pub(super) fn version_001(
        &mut self,
        mut body: Cursor<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let count = body.u16()?;
        out.extend(count.to_le_bytes());
        for _ in 0..count {
            let (name_length, methods, classes, checksum) =
                (body.u16()?, body.u16()?, body.u16()?, body.u32()?);
            let name = body.part(name_length)?;
            out.extend(
                [name_length, methods, classes]
                    .map(u16::to_le_bytes)
                    .as_flattened(),
            );
            out.extend(self.new_checksum(checksum, name).to_le_bytes());
            out.extend(name.rest());
            out.extend(
                body.part(2 * (u32::from(methods) + u32::from(classes)))?
                    .rest(),
            );
        }
        body.expect_end()
    }

    pub(super) fn version_005(
        &mut self,
        mut body: Cursor<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let count = body.u8()?;
        out.push(count);
        out.extend(self.interleaved(body, count, false)?);
        Ok(())
    }

    pub(super) fn compressed_records(
        &mut self,
        mut body: Cursor<'_>,
        order: Order,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let (count, size, compressed_size) = (body.u8()?, body.u32()?, body.u32()?);
        let records = with_inflated(body.part(compressed_size)?, size, |records| match order {
            Order::Interleaved => self.interleaved(records, count, true),
            Order::HeadersFirst => self.headers_first(records, count),
        })?;
        let compressed = compress(&records);
        out.push(count);
        push_u32(out, records.len());
        push_u32(out, compressed.len());
        out.extend(compressed);
        body.expect_end()
    }

    fn interleaved(
        &mut self,
        mut records: Cursor<'_>,
        count: u8,
        has_bitmap: bool,
    ) -> Result<Vec<u8>, Error> {
        let mut out = Vec::new();
        for _ in 0..count {
            let header = Header::read(&mut records, has_bitmap)?;
            let data = self.record(&header, &mut records, &mut out)?;
            out.extend(data);
        }
        records.expect_end()?;
        Ok(out)
    }

    fn headers_first(&mut self, mut records: Cursor<'_>, count: u8) -> Result<Vec<u8>, Error> {
        let headers: Vec<_> = (0..count)
            .map(|_| Header::read(&mut records, true))
            .collect::<Result<_, _>>()?;
        let (mut out, mut data) = (Vec::new(), Vec::new());
        for header in &headers {
            data.extend(self.record(header, &mut records, &mut out)?);
        }
        records.expect_end()?;
        out.extend(data);
        Ok(out)
    }

    /// Writes the new header to `out`, and gives the new data.
    fn record(
        &mut self,
        header: &Header<'_>,
        from: &mut Cursor<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Vec<u8>, Error> {
        let checksum = self.new_checksum(header.checksum, header.name);
        let moved = checksum != header.checksum;
        let mut data = self.hot_methods(
            from.part(header.method_bytes)?,
            CacheLayout::ByDexFile,
            moved,
        )?;
        out.extend(
            [header.name.rest().len() as u16, header.classes]
                .map(u16::to_le_bytes)
                .as_flattened(),
        );
        push_u32(out, data.len());
        out.extend(
            [checksum]
                .into_iter()
                .chain(header.method_ids)
                .flat_map(u32::to_le_bytes),
        );
        out.extend(header.name.rest());
        let bitmap_bytes = u64::from(header.method_ids.unwrap_or(0)).div_ceil(4);
        data.extend(
            from.part(2 * u64::from(header.classes) + bitmap_bytes)?
                .rest(),
        );
        Ok(data)
    }
}
