//! What a caller can choose.

use crate::stopwatch::Stopwatch;
use crate::{Error, ErrorKind, Hooks, MethodEditor, NamedFile, Transform};
pub use dexalloc_compile::Effort;
use dexalloc_compile::Settings;
pub use dexalloc_ir::Pass;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

/// How to run `optimize`. Start from the default, and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Time against size.
    pub effort: Effort,
    /// The lowest API level to work on, which decides the device bugs to avoid. By default it comes from the
    /// manifest, else from the marker of D8 or R8, else from the DEX version.
    pub min_sdk: Option<u32>,
    /// What debug information to keep.
    pub debug_info: DebugInfo,
    /// How the changed entries of an archive are deflated.
    pub compression: Compression,
    /// Whether to deflate the DEX files that an APK stores. That makes the file much smaller, but a device then keeps an
    /// extracted copy. An app with `android:useEmbeddedDex` is refused.
    pub deflate_dex: bool,
    /// The order of the code in each DEX file.
    pub layout: Layout,
    /// The output of the last release, whose order and registers are kept so that the update stays small.
    pub previous: Option<NamedFile>,
    /// Like [`Options::previous`], which comes first, for a file or a folder of split APKs. Only its code is held in memory.
    pub previous_path: Option<PathBuf>,
    /// Whether to leave the downloads of an archive out of the report, which saves the time to measure them.
    pub skip_download: bool,
    /// Whether to fill [`Report::dex_download`](crate::Report::dex_download) for a bare DEX file too.
    pub measure_download: bool,
    /// If there are any, only methods that match one of these globs are changed. A glob is matched against both
    /// `com.example.Foo` and `com.example.Foo.method`; `*` stands for any text and `?` for one character.
    pub include: Vec<String>,
    /// Methods that match one of these globs are left as they are.
    pub exclude: Vec<String>,
    /// Passes not to run.
    pub disabled: Vec<Pass>,
    /// Whether to emit the new code even where it is no smaller.
    pub force_rewrite: bool,
    /// Whether to assume that no outside code extends the app's classes or replaces their methods. Getters and setters
    /// may then be inlined, and a private method may be passed zero for a number that it ignores. It does not go with
    /// [`Options::reserved_registers`] or [`Options::edit_methods`].
    pub whole_program: bool,
    /// No instruction of a chosen method names a register below this, even if the method grows. At most
    /// [`Options::MAX_RESERVED_REGISTERS`].
    pub reserved_registers: u32,
    /// Whether only registers change. Only the passes that serve their choice run: [`Pass::Copies`],
    /// [`Pass::Constants`] and [`Pass::Recolour`]. A `nop` stays where a line or block would otherwise vanish.
    pub registers_only: bool,
    /// What each chosen method is to call. [`Output::sites`](crate::Output::sites) tells what the numbers mean.
    pub hooks: Hooks,
    /// Classes that join the app as they are: DEX files, archives of them, or smali.
    pub added_classes: Vec<NamedFile>,
    /// The number of threads; by default one for each core. The output does not depend on it.
    pub jobs: Option<NonZeroUsize>,
    /// The libraries that the app runs against: DEX files, or archives of DEX or class files.
    pub classpath: Vec<NamedFile>,
    /// R8's mapping file, to be rewritten along with the code.
    pub mapping: Option<NamedFile>,
    /// Whether to take a bundle's own `proguard.map` if [`Options::mapping`] is not set. Input without one is then an
    /// error.
    pub use_bundled_mapping: bool,
    /// `.dm` files, whose profiles are to be fitted to the new DEX files.
    pub dex_metadata: Vec<NamedFile>,
    /// A baseline profile in text form, with the names that the DEX files have, for code that is not packaged yet. Its
    /// start-up methods lie together, like those of a profile in the app.
    pub text_profile: Option<NamedFile>,
    /// Whether to fill [`Report::method_list`](crate::Report::method_list).
    pub list_methods: bool,
    pub(crate) progress: Option<Callback<Progress>>,
    #[doc(hidden)]
    pub stopwatch: Stopwatch,
    pub(crate) editor: Option<Callback<Editor>>,
    pub(crate) transform: Option<Callback<dyn Transform>>,
}

type Progress = dyn Fn(u64, u64) + Send + Sync;
type Editor = dyn Fn(&mut MethodEditor<'_>) + Send + Sync;

impl Options {
    /// An instruction with two wide operands needs the other four registers that it can reach.
    pub const MAX_RESERVED_REGISTERS: u32 = 12;

    /// Has `progress` called now and then, from any thread, with the code units that are done and their total.
    pub fn on_progress(&mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.progress = Some(Callback(Arc::new(progress)));
    }

    /// Has `edit` called with each chosen method that is valid, from any thread and in any order. A method that it
    /// changes is allocated anew, checked against the edited code, and kept whatever its size.
    pub fn edit_methods(&mut self, edit: impl Fn(&mut MethodEditor<'_>) + Send + Sync + 'static) {
        self.editor = Some(Callback(Arc::new(edit)));
    }

    /// Has the run change classes, and compile no method.
    #[doc(hidden)]
    pub fn transform_classes(&mut self, transform: Arc<dyn Transform>) {
        self.transform = Some(Callback(transform));
    }

    #[doc(hidden)]
    pub fn settings(&self, min_sdk: u32, debuggable: bool) -> Settings {
        let is_of_registers =
            |pass| matches!(pass, Pass::Copies | Pass::Constants | Pass::Recolour);
        let runs = |pass| {
            !self.disabled.contains(&pass) && (!self.registers_only || is_of_registers(pass))
        };
        let enabled = std::array::from_fn(|pass| runs(Pass::ALL[pass]));
        Settings {
            min_sdk,
            effort: self.effort,
            enabled,
            reserved: self.reserved_registers,
            debuggable,
        }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Error> {
        let (wanted, limit) = (self.reserved_registers, Self::MAX_RESERVED_REGISTERS);
        if wanted > limit {
            return Err(Error::of(
                ErrorKind::InvalidOptions,
                format!("cannot reserve {wanted} registers: at most {limit} can be spared"),
            ));
        }
        if self.whole_program && (wanted > 0 || self.edits()) {
            return Err(Error::of(
                ErrorKind::InvalidOptions,
                "a whole-program run cannot make room for other code: inlining would bypass it",
            ));
        }
        if (self.previous.is_some() || self.previous_path.is_some()) && self.layout == Layout::Keep
        {
            return Err(Error::of(
                ErrorKind::InvalidOptions,
                "the code cannot keep both the input's order and that of the previous release",
            ));
        }
        Ok(())
    }

    /// Whether the report needs the deflated size of the DEX file in `entry`, which is "" for a bare file.
    pub(crate) fn measures_download_of(&self, entry: &str) -> bool {
        if entry.is_empty() {
            self.measure_download
        } else {
            !self.skip_download
        }
    }

    /// Whether the caller gets a new mapping file.
    pub(crate) fn writes_mapping(&self) -> bool {
        self.mapping.is_some()
            || self.use_bundled_mapping
            || self.debug_info == DebugInfo::Addresses
    }

    /// Whether the run adds code to the app.
    pub(crate) fn edits(&self) -> bool {
        self.editor.is_some()
            || self.transform.is_some()
            || self.hooks.are_set()
            || !self.added_classes.is_empty()
    }
}

pub(crate) struct Callback<F: ?Sized>(pub(crate) Arc<F>);

impl<F: ?Sized> Clone for Callback<F> {
    fn clone(&self) -> Self {
        Callback(Arc::clone(&self.0))
    }
}

impl<F: ?Sized> fmt::Debug for Callback<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callback")
    }
}

/// What debug information to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum DebugInfo {
    /// Lines, locals and the names of parameters.
    #[default]
    Keep,
    /// Only lines.
    Lines,
    /// Nothing, so that stack traces change.
    None,
    /// Each line becomes an address, and [`Output::mapping`](crate::Output::mapping) leads back to the frames that
    /// the input had. It is composed with [`Options::mapping`], or else with a bundle's own, if there is one.
    Addresses,
}

/// How the changed entries of an archive are deflated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Compression {
    /// By zlib, which a store needs in order to ship an update as a small patch.
    #[default]
    Zlib,
    /// By libdeflate. The DEX entries are about 4% smaller, but each update downloads them whole.
    Smallest,
}

/// The order of the code in a DEX file. Except with [`Layout::Keep`], the methods that a baseline profile marks for
/// start-up lie together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Layout {
    /// Like [`Layout::Download`] if a profile tells what runs at start-up. Without one, the methods of each class stay
    /// together, but for the smallest and the largest. A bundle keeps its order unless [`Options::previous`] is set, since its updates are patches.
    #[default]
    Auto,
    /// Similar methods lie together, which makes the first download smallest.
    Download,
    /// The order of the input.
    Keep,
}
