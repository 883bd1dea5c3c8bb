//! The `BundleConfig.pb` of a bundle.

use crate::Error;
use crate::cursor::Cursor;
use crate::protobuf::Message;

const CONFIG_BUNDLETOOL: u64 = 1;
const BUNDLETOOL_VERSION: u64 = 2;
const CONFIG_OPTIMIZATIONS: u64 = 2;
const OPTIMIZATIONS_SPLITS: u64 = 1;
const OPTIMIZATIONS_STORED_DEX: u64 = 3;
const STORED_DEX_ENABLED: u64 = 1;
const SPLITS_DIMENSION: u64 = 1;
const DIMENSION_VALUE: u64 = 1;
const DIMENSION_NEGATE: u64 = 2;

/// From this version of bundletool on, a bundle that it has built gets stored DEX files unless it says otherwise.
const FIRST_VERSION_THAT_STORES_DEX: [u32; 3] = [1, 11, 3];

/// Whether the APKs for a recent device have their DEX files stored.
pub fn stores_dex(config: &[u8]) -> Result<bool, Error> {
    let read = || -> Result<bool, Error> {
        let config = Message::new(Cursor::new(config))?;
        let optimizations = config.inner(&[CONFIG_OPTIMIZATIONS])?;
        if let Some(wish) = optimizations.message(OPTIMIZATIONS_STORED_DEX)? {
            return Ok(wish.number(STORED_DEX_ENABLED).unwrap_or(0) != 0);
        }
        let version = config
            .inner(&[CONFIG_BUNDLETOOL])?
            .string(BUNDLETOOL_VERSION);
        let numbers = version
            .split(['.', '-'])
            .map_while(|it| it.parse::<u32>().ok());
        Ok(version.is_empty() || numbers.ge(FIRST_VERSION_THAT_STORES_DEX))
    };
    read().map_err(|error| error.in_damaged("configuration"))
}

/// What a bundle is split by. Of a dimension that is off, every device gets all alternatives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SplitDimensions {
    pub abi: bool,
    pub density: bool,
    pub language: bool,
    pub texture: bool,
    pub tier: bool,
    pub countries: bool,
    pub group: bool,
}

impl Default for SplitDimensions {
    fn default() -> Self {
        SplitDimensions {
            abi: true,
            density: true,
            language: true,
            texture: false,
            tier: false,
            countries: false,
            group: false,
        }
    }
}

impl SplitDimensions {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes).map_err(|error| error.in_damaged("configuration"))
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        let splits = Message::new(Cursor::new(bytes))?
            .inner(&[CONFIG_OPTIMIZATIONS, OPTIMIZATIONS_SPLITS])?;
        let mut dimensions = SplitDimensions::default();
        for dimension in splits.messages(SPLITS_DIMENSION)? {
            let is_on = dimension.number(DIMENSION_NEGATE).unwrap_or(0) == 0;
            match dimension.number(DIMENSION_VALUE) {
                Some(1) => dimensions.abi = is_on,
                Some(2) => dimensions.density = is_on,
                Some(3) => dimensions.language = is_on,
                Some(4) => dimensions.texture = is_on,
                Some(6) => dimensions.tier = is_on,
                Some(7) => dimensions.countries = is_on,
                Some(9) => dimensions.group = is_on,
                _ => {}
            }
        }
        Ok(dimensions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dex_files_are_stored_on_request_or_by_the_version_of_bundletool() {
        let stores = |version: &str, optimizations: &[u8]| {
            let length = version.len() as u8;
            let bundletool = [0x0a, length + 2, 0x12, length];
            stores_dex(&[&bundletool, version.as_bytes(), optimizations].concat()).unwrap()
        };
        assert!(stores("1.11.3", &[]) && stores("1.18.1", &[]) && stores("", &[]));
        assert!(!stores("1.2.0", &[]) && !stores("0.0.0-dev", &[]));
        assert!(stores("1.2.0", &[0x12, 4, 0x1a, 2, 0x08, 1]));
        assert!(!stores("1.18.1", &[0x12, 2, 0x1a, 0]));
    }
}
