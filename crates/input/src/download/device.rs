//! The reference device, and its choice among alternatives, which follows bundletool's matchers.
//!
//! The device gets one variant, the modules and asset packs that come with the install, and the best split of each
//! kind. It reads ASTC and ETC2 textures, and meets each condition of a module that is not about the API level.

/// In bundletool's terms: `sdkVersion` 35, `supportedAbis` arm64-v8a, `screenDensity` 480, `supportedLocales` en-US.
pub const DEVICE: &str = "API 35, arm64-v8a, xxhdpi, English";
pub(super) const SDK: u32 = 35;
pub(super) const LANGUAGE: &str = "en";

/// Each list has the best first. The device takes the last ones only so that an app without the first is counted.
const ABIS: [&str; 8] = [
    "arm64_v8a",
    "armeabi_v7a",
    "armeabi",
    "x86_64",
    "x86",
    "riscv64",
    "mips64",
    "mips",
];
const DENSITIES: [&str; 7] = [
    "xxhdpi", "xxxhdpi", "xhdpi", "hdpi", "tvdpi", "mdpi", "ldpi",
];
const TEXTURES: [&str; 13] = [
    "astc",
    "etc2",
    "etc1",
    "etc1_rgb8",
    "other_tcf",
    "pvrtc",
    "s3tc",
    "dxt1",
    "latc",
    "atc",
    "3dc",
    "three_dc",
    "paletted",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Dimension {
    Abi,
    Density,
    Language,
    Texture,
    Tier,
    Countries,
    Group,
}

/// How well an alternative suits the device. The lowest is the best, and `None` is never taken.
pub(super) type Rank = Option<usize>;

/// That of what is meant for the devices which no other alternative suits.
pub(super) const FALLBACK: usize = 4;

impl Dimension {
    /// The device is in tier 0, and in no set of countries and no group.
    pub(super) fn rank(self, value: &str) -> Rank {
        let among = |values: &[&str]| {
            values
                .iter()
                .position(|known| *known == value.replace('-', "_"))
        };
        match (self, value) {
            (Dimension::Abi, _) => among(&ABIS),
            (Dimension::Density, _) => among(&DENSITIES),
            (Dimension::Texture, _) => among(&TEXTURES),
            (Dimension::Language, LANGUAGE) | (Dimension::Tier, "0") => Some(0),
            (Dimension::Language, "other_lang")
            | (Dimension::Countries, "other_countries")
            | (Dimension::Group, "other") => Some(FALLBACK),
            _ => None,
        }
    }

    /// What a configuration split is for, given the end of its name, such as `x86_64` or `astc_tier_1`.
    pub(super) fn of_suffix(suffix: &str) -> Vec<(Dimension, Rank)> {
        // The value of a later dimension follows that of an earlier one.
        const MARKS: [(&str, Dimension); 4] = [
            ("other_countries", Dimension::Countries),
            ("countries_", Dimension::Countries),
            ("group_", Dimension::Group),
            ("tier_", Dimension::Tier),
        ];
        let (mut rest, mut ranks) = (suffix, Vec::new());
        for (mark, dimension) in MARKS {
            if let Some((before, value)) = rest.split_once(mark) {
                ranks.push((
                    dimension,
                    dimension.rank(if value.is_empty() { mark } else { value }),
                ));
                rest = before.trim_end_matches('_');
            }
        }
        if !rest.is_empty() {
            let mut listed = [Dimension::Abi, Dimension::Density, Dimension::Texture].into_iter();
            let dimension = listed.find(|dimension| dimension.rank(rest).is_some());
            let dimension = dimension.unwrap_or(Dimension::Language);
            ranks.push((dimension, dimension.rank(rest)));
        }
        ranks
    }
}

/// The densities, of those that a resource has, which go into the split for xxhdpi.
///
/// That split serves the screens from 364 to 526 dpi, so it has the best density for each of the two, and all between.
pub(super) fn densities_in_split(available: &[u64]) -> std::ops::RangeInclusive<u64> {
    let best_for = |screen: u64| {
        let lower = available.iter().copied().filter(|&dpi| dpi <= screen).max();
        let higher = available.iter().copied().filter(|&dpi| dpi > screen).min();
        match (lower, higher) {
            // Android takes scaling down for twice as good as scaling up.
            (Some(lower), Some(higher))
                if (2 * lower).saturating_sub(screen).saturating_mul(higher) > screen * screen =>
            {
                lower
            }
            _ => higher.or(lower).unwrap_or(0),
        }
    };
    best_for(364)..=best_for(526)
}

#[cfg(test)]
mod tests {
    use super::Dimension::*;
    use super::*;

    #[test]
    fn the_name_of_a_split_tells_what_it_is_for() {
        assert_eq!(Dimension::of_suffix("x86_64"), [(Abi, Some(3))]);
        assert_eq!(Dimension::of_suffix("de"), [(Language, None)]);
        assert_eq!(
            Dimension::of_suffix("other_tcf"),
            [(Texture, Some(FALLBACK))]
        );
        assert_eq!(
            Dimension::of_suffix("astc_tier_1"),
            [(Tier, None), (Texture, Some(0))]
        );
        assert_eq!(
            Dimension::of_suffix("tier_0_other_countries"),
            [(Countries, Some(FALLBACK)), (Tier, Some(0))]
        );
    }

    #[test]
    fn a_split_has_each_density_that_one_of_its_screens_prefers() {
        assert_eq!(densities_in_split(&[160, 320, 480, 640]), 480..=480);
        assert_eq!(densities_in_split(&[160, 320, 640]), 320..=640);
        assert_eq!(densities_in_split(&[160, 240]), 240..=240);
        assert_eq!(densities_in_split(&[400, 440, 560, 640]), 400..=560);
    }
}
