//! From the model to DEX files.

mod assemble;
mod code;
mod draft;
mod encode;
mod moves;
mod numbering;
mod partition;
mod usage;
mod widen;

pub use assemble::assemble_container;
pub use draft::{CodeUser, Draft, Items, Order};
pub use moves::{Moves, Place, TableSizes};

use crate::{Error, Model};
use dexalloc_dex::header;
use numbering::Numbering;
use partition::Part;

/// From this level on, the runtime copes with methods that share a code item.
pub(crate) const SHARED_CODE_MIN_SDK: u32 = 31;

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub min_sdk: u32,
    /// Whether the ids that nothing uses stay, so that the others keep their indices unless ids are added.
    pub keeps_ids: bool,
    /// Tells by its descriptor whether a class may move to a new file. `None` means that there can be no new file.
    pub may_move: Option<MayMove<'a>>,
}

type MayMove<'a> = &'a (dyn Fn(&[u8]) -> bool + Sync);

/// What is to be written.
pub struct Drafts {
    /// One for each file of the input container.
    pub files: Vec<Draft>,
    /// New files, each on its own, for the classes that found no room.
    pub spilled: Vec<Draft>,
    /// One for each file of the input container.
    pub moves: Vec<Moves>,
}

impl Model<'_> {
    pub fn draft(&self, settings: &Settings<'_>) -> Result<Drafts, Error> {
        let divided = (0..self.files.len()).map(|file| partition::divide(self, file, settings));
        let mut divided: Vec<Vec<Part<'_>>> = divided.collect::<Result<_, _>>()?;
        // The files of a container have one table of strings, as they do when R8 writes them.
        if let Some((last, earlier)) = divided.split_last_mut() {
            for parts in &*earlier {
                last[0].usage.add_strings_of(&parts[0].usage);
            }
            for parts in earlier {
                parts[0].usage.add_strings_of(&last[0].usage);
            }
        }

        let mut drafts = Drafts {
            files: Vec::new(),
            spilled: Vec::new(),
            moves: Vec::new(),
        };
        for (file, parts) in divided.iter().enumerate() {
            let mut moves = Moves::new(self, file);
            for (position, part) in parts.iter().enumerate() {
                let numbering = Numbering::new(self, &part.usage);
                moves.add_file(self, file, part, &numbering);
                let target = encode::Target {
                    file,
                    version: self.version_of(file, part, settings)?,
                    is_spilled: position > 0,
                    shares_code: settings.min_sdk >= SHARED_CODE_MIN_SDK,
                };
                let draft = encode::encode(self, &part.classes, &numbering, target)?;
                if target.is_spilled {
                    drafts.spilled.push(draft);
                } else {
                    drafts.files.push(draft);
                }
            }
            drafts.moves.push(moves);
        }
        Ok(drafts)
    }

    /// The version of the input, unless added classes need a later one that all of the app's devices load.
    fn version_of(
        &self,
        file: usize,
        part: &Part<'_>,
        settings: &Settings<'_>,
    ) -> Result<u32, Error> {
        let own = self.sources[file].dex.version();
        let version_of = |source: u32| self.sources[source as usize].dex.version();
        let versions = part.classes.iter().map(|class| version_of(class.source));
        // The container format allows nothing in a class that the version before it does not.
        let needed = versions.max().unwrap_or(own);
        let version = own.max(needed.min(header::FIRST_CONTAINER_VERSION - 1));
        let min_sdk = header::min_sdk(version);
        if version > own && min_sdk > settings.min_sdk {
            return Err(Error::VersionTooNew { version, min_sdk });
        }
        Ok(version)
    }
}
