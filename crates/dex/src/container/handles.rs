//! The call sites and method handles of a file, which only the map list leads to.

use super::DexFile;
use super::ids::check_index;
use super::sections::Kind;
use super::values::call_site_proto;
use crate::bytes::{Cursor, u16_at};
use crate::{DexError, IndexKind};

impl DexFile<'_> {
    /// The type index of each class that the file defines, with that of its superclass.
    pub fn superclass_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.ids
            .classes
            .iter()
            .filter_map(|class| Some((class.ty, class.superclass?)))
    }

    /// The field or method that each method handle names. The index is not checked.
    pub fn handle_targets(&self) -> Result<Vec<(IndexKind, usize)>, DexError> {
        const LAST_FIELD_HANDLE: u16 = 3;
        let map = self.map()?;
        let Some(entry) = map.iter().find(|entry| entry.kind == Kind::MethodHandles) else {
            return Ok(Vec::new());
        };
        let mut cursor = Cursor::new(self.bytes, entry.offset);
        let read = |_| {
            let item = cursor
                .take(8)
                .ok_or_else(|| DexError::cut_short(entry.offset, "the table of method handles"))?;
            let kind = if u16_at(item, 0) <= LAST_FIELD_HANDLE {
                IndexKind::Field
            } else {
                IndexKind::Method
            };
            Ok((kind, u16_at(item, 4).into()))
        };
        (0..entry.count).map(read).collect()
    }

    /// The index of the prototype of each call site.
    pub fn call_site_protos(&self) -> Result<Vec<u32>, DexError> {
        let map = self.map()?;
        let Some(entry) = map.iter().find(|entry| entry.kind == Kind::CallSiteIds) else {
            return Ok(Vec::new());
        };
        let (offset, count) = (entry.offset, entry.count);
        let mut cursor = Cursor::new(self.bytes, offset);
        let read = |_| {
            let site = cursor
                .u32()
                .ok_or_else(|| DexError::cut_short(offset, "the table of call sites"))?
                as usize;
            let proto = call_site_proto(Cursor::new(self.bytes, site)).ok_or_else(|| {
                DexError::new(
                    site,
                    "a call site lacks its method handle, name or method type",
                )
            })?;
            check_index(site, proto as usize, self.ids.protos.len(), "prototype").map(|_| proto)
        };
        (0..count).map(read).collect()
    }
}
