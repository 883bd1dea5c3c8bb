//! Finds classes by the annotations of their members.

use super::DexFile;
use crate::DexError;
use crate::bytes::Cursor;
use hashbrown::HashMap;

struct Search<'a> {
    bytes: &'a [u8],
    annotation_type: u32,
    /// Many members share a set.
    sets: HashMap<u32, bool>,
    /// Items that do not overlap take fewer steps than the file has bytes.
    steps_left: usize,
}

impl Search<'_> {
    fn count(&mut self, cursor: &mut Cursor<'_>) -> Option<u32> {
        let count = cursor.u32()?;
        self.steps_left = self.steps_left.checked_sub(count as usize)?;
        Some(count)
    }

    fn is_in_directory(&mut self, offset: usize) -> Option<bool> {
        let mut cursor = Cursor::new(self.bytes, offset);
        let _class_annotations = cursor.u32()?;
        let members = (0..self.count(&mut cursor)?).chain(0..self.count(&mut cursor)?);
        let _parameters = cursor.u32()?;
        for _ in members {
            let (_member, set) = (cursor.u32()?, cursor.u32()?);
            if self.is_in_set(set)? {
                return Some(true);
            }
        }
        Some(false)
    }

    fn is_in_set(&mut self, offset: u32) -> Option<bool> {
        if let Some(&known) = self.sets.get(&offset) {
            return Some(known);
        }
        let mut cursor = Cursor::new(self.bytes, offset as usize);
        let mut found = false;
        for _ in 0..self.count(&mut cursor)? {
            let mut annotation = Cursor::new(self.bytes, cursor.u32()? as usize);
            let _visibility = annotation.u8()?;
            found |= annotation.uleb128()? == self.annotation_type;
        }
        self.sets.insert(offset, found);
        Some(found)
    }
}

impl DexFile<'_> {
    /// For each class definition, whether one of its fields or methods has an annotation of this type.
    pub fn classes_with_annotated_member(&self, descriptor: &[u8]) -> Result<Vec<bool>, DexError> {
        let Some(ty) = self
            .ids
            .type_descriptors
            .iter()
            .position(|&ty| ty == descriptor)
        else {
            return Ok(vec![false; self.class_count()]);
        };
        let sets = HashMap::from([(0, false)]);
        let mut search = Search {
            bytes: self.bytes,
            annotation_type: ty as u32,
            sets,
            steps_left: self.bytes.len(),
        };
        let damaged = |offset| DexError::new(offset, "the annotations of a class are damaged");
        let offsets = self
            .ids
            .classes
            .iter()
            .map(|class| class.annotations_offset);
        offsets
            .map(|offset| {
                Ok(offset != 0
                    && search
                        .is_in_directory(offset)
                        .ok_or_else(|| damaged(offset))?)
            })
            .collect()
    }
}
