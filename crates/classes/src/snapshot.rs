//! An app as it was read: its DEX files, their model, and where each class and member is defined.
//!
//! A [`Snapshot`] never changes, so all handles and threads share it. It has three layers:
//!
//! - The parsed DEX files, and the *class table*, which has the outlines of the classes of the app and the classpath.
//! - The *views* that borrow from those: one model of the whole app, and each file's symbols.
//! - Maps that lead from a class or a member to its place in the model.
//!
//! A [`Key`] is a member as code names it: a class, a name, and a type or prototype. A [`Definition`] is a member that
//! a class of the app declares. The class in a key may only inherit the member, so a key must be *resolved* up the
//! hierarchy to find its definition. Where two files define one class, the first counts, as on a device.

use dexalloc_dex::{DexFile, IndexKind, MethodItem, decode_mutf8};
use dexalloc_input::{App, Error, ErrorKind, LoadedDex, NamedFile, for_each_library_entry, parse};
use dexalloc_linking::{
    ClassTable, Method, Name, Origin, Symbols, TypeId, define_class_file_with_methods,
    is_class_file,
};
use dexalloc_model::{self as model, FieldId, MemberId, MethodId, Model, ProtoId, Tables};
use hashbrown::HashMap;
use std::path::Path;
use std::sync::OnceLock;

/// The bytes of an app. They are held, so that the caller may write the result over the file that they came from.
pub(crate) enum Contents {
    File(Vec<u8>),
    Splits(Vec<NamedFile>),
}

impl Contents {
    pub(crate) fn read(path: &Path) -> Result<Contents, Error> {
        let read = |path: &Path| std::fs::read(path).map_err(|it| Error::of(ErrorKind::Io, it));
        if !path.is_dir() {
            return Ok(Contents::File(read(path)?));
        }
        let mut splits = Vec::new();
        for path in App::split_paths(path)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let bytes = read(&path).map_err(|error| error.in_split(&name))?;
            splits.push(NamedFile::new(name, bytes));
        }
        Ok(Contents::Splits(splits))
    }

    pub(crate) fn app(&self) -> Result<App<'_>, Error> {
        match self {
            Contents::File(bytes) => App::from_bytes(bytes),
            Contents::Splits(splits) => App::from_splits(splits),
        }
    }
}

/// A field or a method as code names it. Unlike an id of the model, it can name one that no file mentions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) class: TypeId,
    pub(crate) name: Name,
    pub(crate) shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Field(TypeId),
    Method(ProtoId),
}

impl Key {
    pub(crate) fn of(tables: &Tables<'_>, id: MemberId) -> Key {
        let (class, name, ty, _) = tables.parts_of(id);
        let shape = match id {
            MemberId::Field(_) => Shape::Field(ty),
            MemberId::Method(id) => Shape::Method(tables.methods[id].ty),
        };
        Key { class, name, shape }
    }

    pub(crate) fn in_class(self, class: TypeId) -> Key {
        Key { class, ..self }
    }

    pub(crate) fn is_method(self) -> bool {
        matches!(self.shape, Shape::Method(_))
    }

    /// The type of a field or of a method's result, and the parameters.
    pub(crate) fn types<'t>(self, tables: &'t Tables<'_>) -> (TypeId, &'t [TypeId]) {
        match self.shape {
            Shape::Field(ty) => (ty, &[]),
            Shape::Method(id) => {
                let proto = tables.protos[id];
                (proto.return_type, tables.types_in(proto.parameters))
            }
        }
    }

    pub(crate) fn has_local_text(self, tables: &Tables<'_>, text: &str) -> bool {
        let name = decode_mutf8(tables.names.text(self.name));
        text.starts_with(&*name) && self.local_text(tables) == text
    }

    /// Such as `run(I)V` or `count:I`. Unlike the key, it means the same in every model.
    pub(crate) fn local_text(self, tables: &Tables<'_>) -> String {
        decode_mutf8(&self.spell(tables, &[])).into_owned()
    }

    /// The parts of `start` and then the local text, in MUTF-8.
    fn spell(self, tables: &Tables<'_>, start: &[&[u8]]) -> Vec<u8> {
        let (names, (ty, parameters)) = (&tables.names, self.types(tables));
        let mut parts = Vec::with_capacity(start.len() + parameters.len() + 4);
        parts.extend(start);
        parts.push(names.text(self.name));
        if self.is_method() {
            parts.push(b"(");
            parts.extend(parameters.iter().map(|&ty| names.descriptor(ty)));
            parts.push(b")");
        } else {
            parts.push(b":");
        }
        parts.push(names.descriptor(ty));
        parts.concat()
    }
}

/// A member that the app defines.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub(crate) id: MemberId,
    pub(crate) access: u32,
    pub(crate) file: usize,
    pub(crate) code: Option<MethodItem>,
}

struct Files {
    /// With the place of each in the app.
    containers: Vec<(String, LoadedDex)>,
    table: ClassTable,
}

struct Views<'a> {
    model: Model<'a>,
    /// One for each file of the model.
    files: Vec<(&'a DexFile<'a>, Symbols<'a>)>,
}

self_cell::self_cell! {
    struct Loaded {
        owner: Files,
        #[covariant]
        dependent: Views,
    }
}

pub(crate) struct Snapshot {
    loaded: Loaded,
    /// The app's classes in the order of its files. Of two definitions the first counts, as on a device.
    pub(crate) types: Vec<TypeId>,
    /// The file of each class, and its position there.
    places: HashMap<TypeId, (usize, usize)>,
    members: HashMap<Key, Definition>,
    pub(crate) subtypes: OnceLock<HashMap<TypeId, Vec<TypeId>>>,
}

impl Snapshot {
    /// Of a set with several variants, it takes the one that the reference device gets.
    pub(crate) fn read(app: &App<'_>, classpath: &[NamedFile]) -> Result<Snapshot, Error> {
        let (mut containers, mut table) = (Vec::new(), ClassTable::default());
        for library in classpath {
            let add = |entry: &str, bytes: &[u8]| add_library(&mut table, entry, bytes);
            for_each_library_entry(&library.bytes, add).map_err(|it| it.in_file(&library.name))?;
        }
        app.for_each_dex_of_variant(|place, bytes| {
            let loaded = LoadedDex::parse(place, bytes.to_vec())?;
            for dex in loaded.container().files() {
                table.add_dex(dex, Origin::App(containers.len() as u32), true);
            }
            containers.push((place.to_owned(), loaded));
            Ok(())
        })?;
        let loaded = Loaded::try_new(Files { containers, table }, |files| Views::of(files))?;

        let Views { model, files } = loaded.borrow_dependent();
        let (mut types, mut places, mut members) = (Vec::new(), HashMap::new(), HashMap::new());
        for (file, (dex, _)) in files.iter().enumerate() {
            for (position, class) in model.files[file].classes.iter().enumerate() {
                if places.try_insert(class.ty, (file, position)).is_err() {
                    continue;
                }
                types.push(class.ty);
                let encoded = dex.fields_of(position).iter();
                for (member, encoded) in
                    class.members().zip(encoded.chain(dex.methods_of(position)))
                {
                    let definition = Definition {
                        id: member.id(),
                        access: member.access(),
                        file,
                        code: encoded.code_position().map(|at| dex.methods()[at]),
                    };
                    members.insert(Key::of(&model.tables, member.id()), definition);
                }
            }
        }
        Ok(Snapshot {
            loaded,
            types,
            places,
            members,
            subtypes: OnceLock::new(),
        })
    }

    pub(crate) fn table(&self) -> &ClassTable {
        &self.loaded.borrow_owner().table
    }

    pub(crate) fn tables(&self) -> &Tables<'_> {
        &self.loaded.borrow_dependent().model.tables
    }

    pub(crate) fn container_count(&self) -> usize {
        self.loaded.borrow_owner().containers.len()
    }

    pub(crate) fn files(&self) -> &[(&DexFile<'_>, Symbols<'_>)] {
        &self.loaded.borrow_dependent().files
    }

    pub(crate) fn class(&self, ty: TypeId) -> Option<&model::Class<'_>> {
        let &(file, position) = self.places.get(&ty)?;
        Some(&self.loaded.borrow_dependent().model.files[file].classes[position])
    }

    pub(crate) fn member(&self, key: Key) -> Option<&Definition> {
        self.members.get(&key)
    }

    /// The fields and then the methods that a class of the app declares.
    pub(crate) fn members_of(&self, ty: TypeId) -> impl Iterator<Item = Key> {
        let members = self.class(ty).into_iter().flat_map(model::Class::members);
        members.map(|member| Key::of(self.tables(), member.id()))
    }

    /// The member of a class that has this [`Key::local_text`].
    pub(crate) fn find_member(&self, ty: TypeId, text: &str) -> Option<Key> {
        (self.members_of(ty)).find(|key| key.has_local_text(self.tables(), text))
    }

    pub(crate) fn name_of(&self, key: Key) -> &[u8] {
        self.tables().names.text(key.name)
    }

    pub(crate) fn method(&self, file: usize, item: &MethodItem) -> Method<'_> {
        Method {
            symbols: &self.files()[file].1,
            index: item.index,
            access: item.access,
        }
    }

    /// The field or method that an index of a file stands for.
    pub(crate) fn key_at(&self, file: usize, kind: IndexKind, index: u32) -> Option<Key> {
        let source = self.loaded.borrow_dependent().model.files[file].source;
        let id = self.tables().id_at(source, kind, index)?;
        let id = match kind {
            IndexKind::Field => MemberId::Field(FieldId(id)),
            IndexKind::Method => MemberId::Method(MethodId(id)),
            _ => return None,
        };
        Some(Key::of(self.tables(), id))
    }

    /// Takes a descriptor as text, in which a character above U+FFFF is not yet a pair of surrogates.
    pub(crate) fn find_type(&self, descriptor: &str) -> Option<TypeId> {
        if descriptor.chars().all(|character| character <= '\u{ffff}') {
            return self.table().find(descriptor.as_bytes());
        }
        (self.table().types()).find(|&ty| self.descriptor(ty) == descriptor)
    }

    pub(crate) fn descriptor(&self, ty: TypeId) -> String {
        decode_mutf8(self.tables().names.descriptor(ty)).into_owned()
    }

    /// Such as `La/B;->run(I)V`.
    pub(crate) fn signature(&self, key: Key) -> String {
        let class = self.table().descriptor(key.class);
        decode_mutf8(&key.spell(self.tables(), &[class, b"->"])).into_owned()
    }
}

impl<'a> Views<'a> {
    fn of(owner: &'a Files) -> Result<Self, Error> {
        let (mut model, mut files) = (Model::new(owner.table.names()), Vec::new());
        for (place, loaded) in &owner.containers {
            let loading = model.load(loaded.container());
            model = loading.map_err(|error| Error::from(error).in_entry(place))?;
            for dex in loaded.container().files() {
                let symbols = Symbols::of(dex, &owner.table);
                files.push((dex, symbols.map_err(|it| Error::from(it).in_entry(place))?));
            }
        }
        Ok(Views { model, files })
    }
}

fn add_library(table: &mut ClassTable, entry: &str, bytes: &[u8]) -> Result<(), Error> {
    if is_class_file(bytes) || entry.ends_with(".class") {
        return define_class_file_with_methods(bytes, table)
            .map_err(|it| Error::from(it).in_entry(entry));
    }
    for dex in parse(entry, bytes)?.files() {
        table.add_dex(dex, Origin::Library, true);
    }
    Ok(())
}
