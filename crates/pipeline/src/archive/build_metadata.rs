//! Keeps a bundle's `r8.json` or `d8.json` true.
//!
//! That file lists the DEX files of the base under `dexFiles`, and those of each feature under `featureSplits`. Each
//! is a flat object with `checksum`, which is its SHA-256, with `startup`, and in later versions of R8 with
//! `sizeInBytes`. All other fields tell how the compiler was run, which a rewrite does not change, so their bytes stay.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub(super) const ENTRIES: [&str; 2] = [
    "BUNDLE-METADATA/com.android.tools/r8.json",
    "BUNDLE-METADATA/com.android.tools/d8.json",
];

/// What has become of one DEX file.
pub(super) struct DexUpdate {
    old: DexFacts,
    new: DexFacts,
    /// The files that took the classes for which it had no room.
    spilled: Vec<DexFacts>,
}

pub(super) struct DexFacts {
    checksum: String,
    size: usize,
}

impl DexFacts {
    pub(super) fn of(dex: &[u8]) -> Self {
        let digest = Sha256::digest(dex);
        DexFacts {
            checksum: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
            size: dex.len(),
        }
    }

    /// An object with the fields of `model`.
    fn to_json(&self, model: &Map<String, Value>) -> String {
        let mut object = model.clone();
        object.insert("checksum".to_owned(), self.checksum.clone().into());
        if let Some(size) = object.get_mut("sizeInBytes") {
            *size = self.size.into();
        }
        Value::Object(object).to_string()
    }
}

impl DexUpdate {
    pub(super) fn new(old: DexFacts, new: &[u8], spilled: &[Vec<u8>]) -> Self {
        DexUpdate {
            old,
            new: DexFacts::of(new),
            spilled: spilled.iter().map(|dex| DexFacts::of(dex)).collect(),
        }
    }

    /// `None` if the text does not list the old file.
    fn apply(&self, json: &str) -> Option<String> {
        let checksum = json.find(&self.old.checksum)?;
        let start = json[..checksum].rfind('{')?;
        let end = checksum + json[checksum..].find('}')? + 1;
        let end_of_list = end + json[end..].find(']')?;
        let old = serde_json::from_str(&json[start..end]).ok()?;

        let mut new = json[..start].to_owned() + &self.new.to_json(&old) + &json[end..end_of_list];
        // A new file gets the highest number of its module, so it goes last.
        for file in &self.spilled {
            new = new + "," + &file.to_json(&old);
        }
        Some(new + &json[end_of_list..])
    }
}

/// `None` if the bytes are no text.
pub(super) fn updated(json: &[u8], updates: &[DexUpdate]) -> Option<Vec<u8>> {
    let mut json = str::from_utf8(json).ok()?.to_owned();
    for update in updates {
        json = update.apply(&json).unwrap_or(json);
    }
    Some(json.into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spilled_file_is_listed_last_in_its_module() {
        let listing = |base: &[&str]| {
            let object = |dex: &&str| {
                let DexFacts { checksum, size } = DexFacts::of(dex.as_bytes());
                format!(r#"{{"checksum":"{checksum}","sizeInBytes":{size},"startup":true}}"#)
            };
            let base: Vec<String> = base.iter().map(object).collect();
            let (base, feature) = (base.join(","), object(&"feature"));
            format!(r#"{{"dexFiles":[{base}],"featureSplits":[{{"dexFiles":[{feature}]}}]}}"#)
        };
        let updates = [
            DexUpdate::new(DexFacts::of(b"first"), b"1st", &[b"spilled".to_vec()]),
            DexUpdate::new(DexFacts::of(b"not listed"), b"", &[]),
        ];
        assert_eq!(
            updated(listing(&["first", "second"]).as_bytes(), &updates),
            Some(listing(&["1st", "second", "spilled"]).into_bytes())
        );
    }
}
