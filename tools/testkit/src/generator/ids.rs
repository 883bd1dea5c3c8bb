//! The indices of a template's strings, types and members, by name.

use dexalloc_dex::{Container, access};
use dexalloc_linking::{ClassTable, Origin, Symbols};
use std::collections::HashMap;

/// A method that has code.
pub(super) struct Defined {
    pub(super) signature: String,
    pub(super) is_static: bool,
}

pub(super) struct Ids {
    strings: HashMap<String, u32>,
    types: HashMap<String, u32>,
    fields: HashMap<String, u32>,
    methods: HashMap<String, u32>,
    /// In the order of `DexFile::methods`.
    pub(super) defined: Vec<Defined>,
}

#[track_caller]
fn find(table: &HashMap<String, u32>, name: &str) -> i64 {
    table.get(name).map_or_else(
        || panic!("the template lacks {name}"),
        |&index| index.into(),
    )
}

impl Ids {
    pub(super) fn of(template: &[u8]) -> Ids {
        let container = Container::parse(template).expect("a valid template");
        let dex = &container.files()[0];
        let mut classes = ClassTable::default();
        classes.add_dex(dex, Origin::App(0), false);
        let symbols = Symbols::of(dex, &classes).expect("a valid template");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let fields = symbols.fields.iter().map(|field| {
            format!(
                "{}->{}",
                text(classes.descriptor(field.class)),
                text(symbols.strings[field.name as usize])
            )
        });
        let defined = dex.methods().iter().map(|method| Defined {
            signature: dex.method_signature(method.index),
            is_static: method.access & access::STATIC != 0,
        });
        Ids {
            strings: symbols
                .strings
                .iter()
                .map(|string| text(string))
                .zip(0..)
                .collect(),
            types: symbols
                .types
                .iter()
                .map(|&ty| text(classes.descriptor(ty)))
                .zip(0..)
                .collect(),
            fields: fields.zip(0..).collect(),
            methods: (0..symbols.methods.len() as u32)
                .map(|index| (dex.method_signature(index), index))
                .collect(),
            defined: defined.collect(),
        }
    }

    pub(super) fn string(&self, text: &str) -> i64 {
        find(&self.strings, text)
    }

    pub(super) fn ty(&self, descriptor: &str) -> i64 {
        find(&self.types, descriptor)
    }

    /// `name` is as in `LCell;->number`.
    pub(super) fn field(&self, name: &str) -> i64 {
        find(&self.fields, name)
    }

    /// `signature` is as in `LCell;->area()I`.
    pub(super) fn method(&self, signature: &str) -> i64 {
        find(&self.methods, signature)
    }
}
