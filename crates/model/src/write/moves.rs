//! Where the methods and classes of an input file have gone, for whatever names them by index.

use super::numbering::Numbering;
use super::partition::Part;
use crate::Model;
use crate::ids::{Id, MethodId, Table, TypeId};
use dexalloc_dex::NO_INDEX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// Zero for the file that takes the place of the input; from one on, the files that its classes have spilled into.
    pub file: u32,
    pub index: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableSizes {
    pub types: u32,
    pub methods: u32,
}

/// Each list goes by the old index, and has `None` for what was dropped. An id that several files have goes to the
/// one that defines its class, or else to the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moves {
    pub types: Vec<Option<Place>>,
    pub methods: Vec<Option<Place>>,
    pub class_defs: Vec<Option<Place>>,
    /// By [`Place::file`].
    pub sizes: Vec<TableSizes>,
}

impl Moves {
    /// Whether the file is still one, with the same types, methods and classes at the same indices.
    pub fn changes_nothing(&self) -> bool {
        let stay = |places: &[Option<Place>]| {
            let mut places = (0..).zip(places);
            places.all(|(index, &place)| place == Some(Place { file: 0, index }))
        };
        let old_sizes = TableSizes {
            types: self.types.len() as u32,
            methods: self.methods.len() as u32,
        };
        self.sizes == [old_sizes]
            && stay(&self.types)
            && stay(&self.methods)
            && stay(&self.class_defs)
    }

    pub(super) fn new(model: &Model<'_>, file: usize) -> Moves {
        let source = &model.sources[file];
        Moves {
            types: vec![None; source.ids[Table::Types].len()],
            methods: vec![None; source.ids[Table::Methods].len()],
            class_defs: vec![None; source.dex.class_count()],
            sizes: Vec::new(),
        }
    }

    pub(super) fn add_file(
        &mut self,
        model: &Model<'_>,
        input: usize,
        part: &Part<'_>,
        numbering: &Numbering,
    ) {
        let file = self.sizes.len() as u32;
        self.sizes.push(TableSizes {
            types: numbering.count(Table::Types) as u32,
            methods: numbering.count(Table::Methods) as u32,
        });
        let mut class_defs = vec![NO_INDEX; model.tables.types.len()];
        for (class_def, class) in (0..).zip(&part.classes) {
            class_defs[class.ty.raw() as usize] = class_def;
        }
        let update = |place: &mut Option<Place>, index: u32, class: TypeId| {
            let is_defined_here = class_defs[class.raw() as usize] != NO_INDEX;
            if index != NO_INDEX && (place.is_none() || is_defined_here) {
                *place = Some(Place { file, index });
            }
        };
        let source = &model.sources[input];
        let types = &source.ids[Table::Types];
        for (place, &id) in self.types.iter_mut().zip(types) {
            let ty = TypeId::new(id);
            update(place, numbering.of(ty), ty);
        }
        for (place, &id) in self.methods.iter_mut().zip(&source.ids[Table::Methods]) {
            let method = MethodId::new(id);
            update(
                place,
                numbering.of(method),
                model.tables.methods[method].class,
            );
        }
        for (place, class) in self.class_defs.iter_mut().zip(&source.dex.ids().classes) {
            let id = types[class.ty];
            update(place, class_defs[id as usize], TypeId::new(id));
        }
    }
}
