//! Assembles smali text to the classes of a model, and to DEX files.
//!
//! Each class is parsed with id tables of its own, and `method` encodes its code with those indices, on any thread. A
//! method that fits its instructions is encoded as it is written (`as_written`); any other gets its registers from the
//! allocator (`allocate`). Then `import` gives the class to the model, whose writer assigns the final indices.
//!
//! ```
//! let text = b".class LA; .super Ljava/lang/Object;
//!     .method static f()I
//!         .locals 0
//!         const $answer, 42
//!         return $answer
//!     .end method";
//! let assembly = dexalloc_assemble::assemble(&[("A.smali", text)], None)?;
//! assert_eq!((assembly.files.len(), assembly.allocated_methods), (1, 1));
//! # Ok::<(), dexalloc_model::Error>(())
//! ```
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod allocate;
mod as_written;
mod import;
mod method;
mod text;

use dexalloc_dex::{decode_mutf8, header};
use dexalloc_model::{Class, Error, Model, Order, Settings, Tables, assemble_container};
use dexalloc_smali::{App, Fault, Locator, Problem};
use hashbrown::HashMap;
use import::Importer;
use method::Worker;
use rayon::prelude::*;
use text::{Context, EncodedText};

/// So many texts are parsed before their classes are taken in and their instructions are dropped.
const TEXTS_AT_ONCE: usize = 256;
/// The DEX versions that an API level alone leads to. A later one is written only for a class that needs it, such as
/// one with a space in a name, and each class states that need itself.
const PLAIN_VERSIONS: [u32; 4] = [35, 37, 38, 39];
/// From this level on, a device loads several DEX files by itself.
const MULTIDEX_MIN_SDK: u32 = 21;

/// A fault in one of the texts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The position of the text in the list.
    pub text: usize,
    pub fault: Fault,
}

/// What texts have become. If there is any error, there is no class and no file.
#[derive(Default)]
pub struct Assembly {
    /// Only from [`classes`]. Each has the DEX version that it needs.
    pub classes: Vec<Class<'static>>,
    /// Only from [`assemble`].
    pub files: Vec<Vec<u8>>,
    pub class_count: usize,
    /// How many methods did not fit as they were written.
    pub allocated_methods: usize,
    pub errors: Vec<Finding>,
    /// What a DEX file can hold, but a device would refuse.
    pub warnings: Vec<Finding>,
}

/// Assembles texts, each with a name for messages, to as many DEX files as their ids need. Without `min_sdk` they have
/// the lowest version that can hold the classes. Faults of the texts are in the result. An error means that the classes
/// cannot be parted into files whose id tables hold them.
pub fn assemble(texts: &[(&str, &[u8])], min_sdk: Option<u32>) -> Result<Assembly, Error> {
    let mut model = Model::default();
    let mut assembly = classes(&mut model.tables, texts, min_sdk);
    if !assembly.errors.is_empty() {
        return Ok(assembly);
    }
    let loaded = PLAIN_VERSIONS.into_iter();
    let loaded = loaded.filter(|&version| header::min_sdk(version) <= min_sdk.unwrap_or(1));
    let needed = assembly.classes.iter().map(|class| class.version);
    let version = loaded.chain(needed).fold(PLAIN_VERSIONS[0], u32::max);
    model.add_file(version).classes = std::mem::take(&mut assembly.classes);
    let drafts = model.draft(&Settings {
        min_sdk: min_sdk.unwrap_or(header::min_sdk(version).max(MULTIDEX_MIN_SDK)),
        keeps_ids: false,
        may_move: Some(&|_| true),
    })?;
    for draft in drafts.files.into_iter().chain(drafts.spilled) {
        assembly
            .files
            .push(assemble_container(&[draft], Order::of_input)?);
    }
    Ok(assembly)
}

/// Assembles texts to classes with the ids of `tables`, ready to be put into any file of that model. Without `min_sdk`,
/// allocated code suits every device.
pub fn classes(tables: &mut Tables<'_>, texts: &[(&str, &[u8])], min_sdk: Option<u32>) -> Assembly {
    let (mut assembly, mut importer) = (Assembly::default(), Importer::new(tables));
    let mut app = None;
    let mut defined_in = HashMap::new();
    for (first, chunk) in (0..)
        .step_by(TEXTS_AT_ONCE)
        .zip(texts.chunks(TEXTS_AT_ONCE))
    {
        // Only the allocator needs to know the other classes, and that costs a second reading of every text.
        let encoded = encode_all(chunk, min_sdk, app.as_ref()).or_else(|| {
            let app = app.insert(App::default());
            app.add_files(texts);
            encode_all(chunk, min_sdk, Some(app))
        });
        for (number, mut encoded) in (first..).zip(encoded.unwrap_or_default()) {
            for (program, code) in encoded.classes {
                let (offset, ty) = (program.defined[0].offset, program.defined[0].ty);
                let descriptor = program.classes.descriptor(ty);
                if let Some(twin) = defined_in.insert(descriptor.to_vec(), number) {
                    let (class, file) = (decode_mutf8(descriptor), texts[twin].0);
                    let cause = format!("{class} is defined already, in {file}");
                    encoded.errors.push(*Problem::new(
                        offset,
                        cause,
                        "remove or rename one of the two",
                    ));
                }
                if encoded.errors.is_empty() {
                    match importer.class(&program, code) {
                        Ok(class) => assembly.classes.push(class),
                        Err(error) => encoded.errors.push(*Problem::new(offset, error, REPORT_IT)),
                    }
                }
            }
            assembly.allocated_methods += encoded.allocated_methods;
            assembly
                .errors
                .extend(findings(number, texts[number].1, encoded.errors));
            assembly
                .warnings
                .extend(findings(number, texts[number].1, encoded.warnings));
        }
    }
    if !assembly.errors.is_empty() {
        assembly.classes.clear();
    }
    assembly.class_count = assembly.classes.len();
    assembly
}

const REPORT_IT: &str = "this is a bug in dexalloc: please report it, with the text";

/// `None` if a method needs the allocator and there is no `app`.
fn encode_all(
    texts: &[(&str, &[u8])],
    min_sdk: Option<u32>,
    app: Option<&App>,
) -> Option<Vec<EncodedText>> {
    let encode = |worker: &mut Worker, &(_, text): &(&str, &[u8])| {
        text::encode(worker, Context { text, min_sdk, app })
    };
    texts.par_iter().map_init(Worker::default, encode).collect()
}

fn findings(
    number: usize,
    text: &[u8],
    mut problems: Vec<Problem>,
) -> impl Iterator<Item = Finding> {
    problems.sort_by_key(|problem| problem.offset);
    let faults = Locator::new(text).faults(&problems).into_iter();
    faults.map(move |fault| Finding {
        text: number,
        fault,
    })
}
