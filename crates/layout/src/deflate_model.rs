//! A quick guess at what bytes cost once they are deflated.

const LITERAL_BITS: usize = 7;
const MATCH_BITS: usize = 18;
const SHORTEST_MATCH: usize = 4;
const LONGEST_MATCH: usize = 258;
const HASH_BITS: u32 = 12;
/// How far back it looks: the last few methods show whether code repeats.
const WINDOW_BYTES: usize = 2048;

/// Counts literals and matches as a greedy compressor finds them. Nothing carries over from one call to the next.
#[derive(Default)]
pub struct DeflateModel {
    /// By hash, the place after the last one that started with those bytes.
    seen: Vec<u32>,
    joined: Vec<u8>,
}

impl DeflateModel {
    /// The cost of `bytes` where they follow `before`.
    pub fn bits(&mut self, before: &[u8], bytes: &[u8]) -> usize {
        let before = &before[before.len().saturating_sub(WINDOW_BYTES)..];
        self.joined.clear();
        self.joined.extend_from_slice(before);
        self.joined.extend_from_slice(bytes);
        let bytes = &self.joined[..];
        self.seen.clear();
        self.seen.resize(1 << HASH_BITS, 0);
        let (mut bits, mut covered) = (0, before.len());
        for (at, &start) in bytes.array_windows::<SHORTEST_MATCH>().enumerate() {
            let hash = u32::from_le_bytes(start).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS);
            let earlier =
                std::mem::replace(&mut self.seen[hash as usize], at as u32 + 1).checked_sub(1);
            if at == covered {
                let earlier = earlier.map_or(&[][..], |earlier| &bytes[earlier as usize..]);
                let length = earlier
                    .iter()
                    .zip(&bytes[at..])
                    .take(LONGEST_MATCH)
                    .take_while(|(a, b)| a == b)
                    .count();
                let (length, cost) = if length >= SHORTEST_MATCH {
                    (length, MATCH_BITS)
                } else {
                    (1, LITERAL_BITS)
                };
                covered += length;
                bits += cost;
            }
        }
        bits + (bytes.len() - covered) * LITERAL_BITS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_cost_little_and_calls_are_independent() {
        let mut model = DeflateModel::default();
        let distinct: Vec<u8> = (0..20).collect();
        assert_eq!(
            model.bits(&[], &distinct.repeat(10)),
            20 * LITERAL_BITS + MATCH_BITS
        );
        assert_eq!(model.bits(&distinct, &distinct), MATCH_BITS);
        assert_eq!(model.bits(&[], &distinct), 20 * LITERAL_BITS);
        assert_eq!(
            [model.bits(&[], &[]), model.bits(&[], &[1, 2, 3])],
            [0, 3 * LITERAL_BITS]
        );
    }
}
