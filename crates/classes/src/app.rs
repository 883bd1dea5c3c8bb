//! An opened app, and what all of its handles share.

use crate::edits::Edits;
use crate::snapshot::{Contents, Snapshot};
use crate::{Class, FieldRef, MethodRef};
use dexalloc_input::Error;
use dexalloc_linking::TypeId;
use dexalloc_pipeline::{Options, choose_min_sdk, on_threads};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The classes of an app. Cloning it, or anything that it gives, is cheap and shares the app and its edits.
///
/// Reading always shows the app as it was opened. To read what edits have made, open the result of [`Classes::save`].
#[derive(Clone)]
pub struct Classes(pub(crate) Arc<Opened>);

pub(crate) struct Opened {
    pub(crate) contents: Contents,
    pub(crate) options: Options,
    pub(crate) snapshot: Snapshot,
    pub(crate) min_sdk: u32,
    edits: Mutex<Edits>,
}

impl Classes {
    /// Opens a file, whose kind is told by its content, or a folder of split APKs. Of the options, `classpath`,
    /// `min_sdk`, `jobs`, `compression`, `deflate_dex` and `dex_metadata` count.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Classes, Error> {
        Classes::of(Contents::read(path.as_ref())?, options)
    }

    /// Like [`Classes::open`], for the contents of a file.
    pub fn from_bytes(bytes: Vec<u8>, options: &Options) -> Result<Classes, Error> {
        Classes::of(Contents::File(bytes), options)
    }

    fn of(contents: Contents, options: &Options) -> Result<Classes, Error> {
        let app = contents.app()?;
        let snapshot = on_threads(options, || Snapshot::read(&app, &options.classpath))?;
        let files = || snapshot.files().iter().map(|(dex, _)| dex);
        let markers: Vec<_> = files().flat_map(|dex| dex.markers()).collect();
        let of_versions = files().map(|dex| dex.version_min_sdk()).min();
        let min_sdk = choose_min_sdk(options, app.manifest()?.min_sdk, &markers, of_versions);
        drop(app);
        Ok(Classes(Arc::new(Opened {
            contents,
            options: options.clone(),
            snapshot,
            min_sdk: min_sdk.value,
            edits: Mutex::default(),
        })))
    }

    /// The classes that the app defines, in the order of its files.
    pub fn classes(&self) -> Vec<Class> {
        self.handles(self.snapshot().types.iter().copied())
    }

    /// A class that the app defines or names, by `Lcom/example/Foo;` or `com.example.Foo`.
    pub fn class(&self, name: &str) -> Option<Class> {
        let snapshot = self.snapshot();
        let by_name = || snapshot.find_type(&format!("L{};", name.replace('.', "/")));
        Some(self.handle(by_name().or_else(|| snapshot.find_type(name))?))
    }

    /// A method that the app defines, by a signature such as `Lcom/example/Foo;->run(I)V`.
    pub fn method(&self, signature: &str) -> Option<MethodRef> {
        let (class, member) = signature.split_once("->")?;
        self.class(class)?.method(member)
    }

    /// A field that the app defines, by a signature such as `Lcom/example/Foo;->count:I`.
    pub fn field(&self, signature: &str) -> Option<FieldRef> {
        let (class, member) = signature.split_once("->")?;
        self.class(class)?.field(member)
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.0.snapshot
    }

    pub(crate) fn edits(&self) -> MutexGuard<'_, Edits> {
        self.0.edits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn handle(&self, ty: TypeId) -> Class {
        let app = self.clone();
        Class { app, ty }
    }

    pub(crate) fn handles(&self, types: impl IntoIterator<Item = TypeId>) -> Vec<Class> {
        types.into_iter().map(|ty| self.handle(ty)).collect()
    }
}

/// Two are equal if they come from one opening.
impl PartialEq for Classes {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Classes {}

impl Hash for Classes {
    /// Nothing is hashed, so that the order of a set of handles does not depend on an address.
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Classes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} classes", self.snapshot().types.len())
    }
}
