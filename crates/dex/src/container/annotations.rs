//! The items that lead from a class to its annotations.
//!
//! A class has a *directory*, which names a *set* for the class and for each annotated field and method, and a *set
//! list* for each method with annotated parameters. A set list has one set for each parameter. A set holds the offsets
//! of annotations. In all of these, the offset zero stands for nothing.

use super::DexFile;
use crate::DexError;
use crate::bytes::{Cursor, u32_at};
use hashbrown::HashMap;

#[derive(Clone, Copy, Default)]
pub struct Directory<'a> {
    /// The offset of the set of the class itself.
    pub class_set: u32,
    pub fields: AnnotatedMembers<'a>,
    pub methods: AnnotatedMembers<'a>,
    /// These lead to set lists.
    pub parameters: AnnotatedMembers<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct AnnotatedMembers<'a>(&'a [[u8; 8]]);

impl<'a> AnnotatedMembers<'a> {
    /// The index of each member, which is not checked, and the offset of its annotations.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (u32, u32)> + 'a {
        self.0.iter().map(|item| (u32_at(item, 0), u32_at(item, 4)))
    }
}

impl<'a> Directory<'a> {
    fn read(mut cursor: Cursor<'a>) -> Option<Self> {
        let class_set = cursor.u32()?;
        let counts = [cursor.u32()?, cursor.u32()?, cursor.u32()?];
        let mut members = |count: u32| {
            let items = cursor.take((count as usize).checked_mul(8)?)?;
            Some(AnnotatedMembers(items.as_chunks().0))
        };
        Some(Directory {
            class_set,
            fields: members(counts[0])?,
            methods: members(counts[1])?,
            parameters: members(counts[2])?,
        })
    }
}

impl<'a> DexFile<'a> {
    /// The directory at `offset`; an empty one for zero.
    pub fn directory(&self, offset: u32) -> Result<Directory<'a>, DexError> {
        if offset == 0 {
            return Ok(Directory::default());
        }
        Directory::read(Cursor::new(self.bytes, offset as usize))
            .ok_or_else(|| DexError::cut_short(offset as usize, "an annotation directory"))
    }

    /// The offsets in the set or set list at `offset`; none for zero.
    pub fn offset_list(
        &self,
        offset: u32,
    ) -> Result<impl ExactSizeIterator<Item = u32> + use<'a>, DexError> {
        let mut cursor = Cursor::new(self.bytes, offset as usize);
        let count = if offset == 0 { Some(0) } else { cursor.u32() };
        let items = count
            .and_then(|count| cursor.take((count as usize).checked_mul(4)?))
            .ok_or_else(|| DexError::cut_short(offset as usize, "a list of annotations"))?;
        let (items, _) = items.as_chunks();
        Ok(items.iter().map(|&item| u32::from_le_bytes(item)))
    }

    /// The visibility of the annotation at `offset`, and a cursor on its encoded value.
    pub fn annotation(&self, offset: u32) -> Result<(u8, Cursor<'a>), DexError> {
        let mut cursor = Cursor::new(self.bytes, offset as usize);
        match cursor.u8() {
            Some(visibility) if offset != 0 => Ok((visibility, cursor)),
            _ => Err(DexError::new(offset as usize, "an annotation is missing")),
        }
    }

    /// For each class definition, whether one of its fields or methods has an annotation of this type.
    pub fn classes_with_annotated_member(&self, descriptor: &[u8]) -> Result<Vec<bool>, DexError> {
        let descriptors = &self.ids.type_descriptors;
        let Some(ty) = descriptors.iter().position(|&ty| ty == descriptor) else {
            return Ok(vec![false; self.class_count()]);
        };
        let mut search = Search {
            dex: self,
            annotation_type: ty as u32,
            sets: HashMap::new(),
            steps_left: self.bytes.len(),
        };
        let classes = self.ids.classes.iter();
        classes
            .map(|class| search.is_in_directory(class.annotations_offset))
            .collect()
    }
}

struct Search<'a> {
    dex: &'a DexFile<'a>,
    annotation_type: u32,
    /// The answer for each set that has been searched, since many members share a set.
    sets: HashMap<u32, bool>,
    /// Items that do not overlap take fewer steps than the file has bytes, so running out shows damage.
    steps_left: usize,
}

impl Search<'_> {
    fn step(&mut self, offset: u32) -> Result<(), DexError> {
        let damaged = || DexError::new(offset as usize, "the annotations of a class are damaged");
        self.steps_left = self.steps_left.checked_sub(1).ok_or_else(damaged)?;
        Ok(())
    }

    fn is_in_directory(&mut self, offset: u32) -> Result<bool, DexError> {
        let directory = self.dex.directory(offset)?;
        for (_member, set) in directory.fields.iter().chain(directory.methods.iter()) {
            self.step(offset)?;
            if self.is_in_set(set)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_in_set(&mut self, offset: u32) -> Result<bool, DexError> {
        if let Some(&known) = self.sets.get(&offset) {
            return Ok(known);
        }
        let mut found = false;
        for annotation in self.dex.offset_list(offset)? {
            self.step(offset)?;
            let (_visibility, mut value) = self.dex.annotation(annotation)?;
            found |= value.uleb128() == Some(self.annotation_type);
        }
        self.sets.insert(offset, found);
        Ok(found)
    }
}
