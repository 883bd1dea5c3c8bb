//! Makes a DEX file of classes that no file has held yet.

use crate::changes::{apply_edit, intern_names, supertypes_first};
use crate::class::{Class, Code, Field, Method};
use crate::ids::Id;
use crate::{Error, Model, Order, Settings, assemble_container};
use dexalloc_dex::bytes::{push_u32, set_u32};
use dexalloc_dex::{
    Container, DebugEdit, Edit, MethodItem, Names, SectionKind, Span, Symbol, access, header,
    utf16_units,
};

/// Names and descriptors are in MUTF-8.
pub struct NewClass {
    pub descriptor: Vec<u8>,
    pub access: u32,
    pub superclass: Option<Vec<u8>>,
    pub interfaces: Vec<Vec<u8>>,
    pub source_file: Option<Vec<u8>>,
    pub members: Vec<NewMember>,
}

pub struct NewMember {
    /// A field or method of the class.
    pub symbol: Symbol,
    pub access: u32,
    /// The code item of a method, and its debug item, which must hold no index.
    pub code: Option<[Vec<u8>; 2]>,
}

/// The first version with default methods; any later one would only narrow the devices that can take the classes.
const WITH_DEFAULT_METHODS: u32 = 37;
const OLDEST: u32 = 35;

/// `names` tells what every index in the code stands for.
pub fn build(classes: &[NewClass], names: &Names) -> Result<Vec<u8>, Error> {
    let has_default_method = |class: &NewClass| {
        let is_initialiser = |member: &NewMember| member.access & access::CONSTRUCTOR != 0;
        class.access & access::INTERFACE != 0
            && class
                .members
                .iter()
                .any(|member| member.code.is_some() && !is_initialiser(member))
    };
    let empty = empty_file(if classes.iter().any(has_default_method) {
        WITH_DEFAULT_METHODS
    } else {
        OLDEST
    });
    let empty = Container::parse(&empty)?;
    let no_original = MethodItem {
        index: 0,
        access: 0,
        class_def: 0,
        units: 0,
        code: Span::default(),
        debug: Span::default(),
        shares_code: false,
        shares_debug: false,
    };
    let mut model = Model::read(&empty)?;
    let tables = &mut model.tables;
    let renamed = intern_names(tables, Some(names));
    let mut built = Vec::new();
    for new in classes {
        let interfaces: Box<[_]> = new
            .interfaces
            .iter()
            .map(|ty| tables.intern_type(ty))
            .collect();
        let mut class = Class {
            source: 0,
            ty: tables.intern_type(&new.descriptor),
            access: new.access,
            superclass: new.superclass.as_ref().map(|ty| tables.intern_type(ty)),
            interfaces: (!interfaces.is_empty())
                .then(|| tables.type_lists.intern(interfaces, None)),
            source_file: new
                .source_file
                .as_ref()
                .map(|name| tables.intern_string(name)),
            annotations: None,
            static_values: None,
            fields: Default::default(),
            methods: Default::default(),
            hidden_api_flags: Vec::new(),
        };
        let mut members: Vec<&NewMember> = new.members.iter().collect();
        members.sort_by_cached_key(|member| sort_key(&member.symbol));
        for &NewMember {
            ref symbol,
            access,
            ref code,
        } in members
        {
            let id = tables.intern_symbol(symbol);
            if matches!(symbol, Symbol::Field { .. }) {
                class.fields[usize::from(access & access::STATIC == 0)].push(Field {
                    id: Id::new(id),
                    access,
                });
                continue;
            }
            let code = code.as_ref().map(|[item, debug]| {
                let mut code = Code {
                    item,
                    debug: None,
                    renamed: Box::default(),
                    original: &no_original,
                };
                let edit = Edit {
                    code: Some(item),
                    debug: DebugEdit::Replace(debug),
                };
                apply_edit(tables, 0, &mut code, &edit, &renamed);
                code
            });
            let is_virtual = access & (access::STATIC | access::PRIVATE | access::CONSTRUCTOR) == 0;
            class.methods[usize::from(is_virtual)].push(Method {
                id: Id::new(id),
                access,
                code,
            });
        }
        built.push(class);
    }
    model.files[0].classes = supertypes_first(&model.tables, built)?;
    assemble_container(&model.draft(&Settings::default())?.files, Order::of_input)
}

/// The format sorts the members of a class by name and then by type, and text by its UTF-16 units.
fn sort_key(member: &Symbol) -> Vec<Vec<u16>> {
    let parts: Vec<&Vec<u8>> = match member {
        Symbol::Field { name, ty, .. } => vec![name, ty],
        Symbol::Method { name, proto, .. } => [name, &proto.return_type]
            .into_iter()
            .chain(&proto.parameters)
            .collect(),
        _ => Vec::new(),
    };
    parts
        .into_iter()
        .map(|text| utf16_units(text).collect())
        .collect()
}

fn empty_file(version: u32) -> Vec<u8> {
    let length = header::length(version);
    let mut file = format!("dex\n{version:03}\0").into_bytes();
    file.resize(length, 0);
    for word in [
        2,
        SectionKind::Header.code().into(),
        1,
        0,
        SectionKind::Map.code().into(),
        1,
        length as u32,
    ] {
        push_u32(&mut file, word);
    }
    let size = file.len();
    for (field, value) in [
        (header::FILE_SIZE, size),
        (header::HEADER_SIZE, length),
        (header::ENDIAN_TAG, header::ENDIAN_CONSTANT),
        (header::MAP_OFFSET, length),
        (header::DATA, size - length),
        (header::DATA + 4, length),
    ] {
        set_u32(&mut file, field, value as u32);
    }
    header::seal(&mut file);
    file
}
