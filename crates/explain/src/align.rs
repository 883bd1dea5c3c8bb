//! Puts each old instruction beside the new one that it has become.

use dexalloc_dex::NO_INDEX;

/// How far ahead to look for an instruction of the same operation.
const WINDOW: usize = 8;

/// The old and the new position in each row. `operations` has a name for each old and each new instruction.
pub(crate) fn align(stands_for: &[u32], operations: [Vec<&str>; 2]) -> Vec<[Option<usize>; 2]> {
    let (mut rows, mut next) = (Vec::new(), [0, 0]);
    for end in anchors(stands_for)
        .into_iter()
        .chain([operations.each_ref().map(Vec::len)])
    {
        // The compiler keeps no record of moves, constants and jumps, so these are paired by their operation.
        while next != end {
            let [old, new] = [0, 1].map(|side| &operations[side][next[side]..end[side]]);
            let distance = |own: &[&str], other: &[&str]| {
                other
                    .iter()
                    .take(WINDOW)
                    .position(|it| Some(it) == own.first())
            };
            let takes = match (distance(old, new), distance(new, old)) {
                _ if old.is_empty() || new.is_empty() => [!old.is_empty(), !new.is_empty()],
                (Some(0), _) | (None, None) => [true, true],
                (Some(ahead), behind) if behind.is_none_or(|behind| ahead < behind) => {
                    [false, true]
                }
                _ => [true, false],
            };
            rows.push([0, 1].map(|side| takes[side].then_some(next[side])));
            next = [0, 1].map(|side| next[side] + usize::from(takes[side]));
        }
        rows.push(end.map(Some));
        next = end.map(|position| position + 1);
    }
    // The ends of the two bodies are no instructions.
    rows.pop();
    rows
}

/// As many of the compiler's pairs as can be in order on both sides: a longest increasing subsequence.
fn anchors(stands_for: &[u32]) -> Vec<[usize; 2]> {
    // The best end for each length, and what comes before each position.
    let (mut ends, mut before) = (Vec::<usize>::new(), vec![None; stands_for.len()]);
    for (old, &new) in stands_for
        .iter()
        .enumerate()
        .filter(|&(_, &new)| new != NO_INDEX)
    {
        let length = ends.partition_point(|&end| stands_for[end] < new);
        before[old] = length.checked_sub(1).map(|shorter| ends[shorter]);
        if length == ends.len() {
            ends.push(old)
        } else {
            ends[length] = old
        }
    }
    let backward: Vec<usize> =
        std::iter::successors(ends.last().copied(), |&old| before[old]).collect();
    backward
        .into_iter()
        .rev()
        .map(|old| [old, stands_for[old] as usize])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side as its operations, with `-` in a row that it leaves empty.
    fn aligned(stands_for: &[u32], sides: [&str; 2]) -> [String; 2] {
        let operations = sides.map(|side| side.split(' ').collect::<Vec<_>>());
        let rows = align(stands_for, operations.clone());
        [0, 1].map(|side| {
            rows.iter()
                .map(|row| row[side].map_or("-", |at| operations[side][at]))
                .collect()
        })
    }

    #[test]
    fn a_merged_tail_does_not_upset_the_rows() {
        assert_eq!(
            aligned(&[0, 3, NO_INDEX, 1, 2, 3], ["a d g b c d", "a b c d e"]),
            ["adgbcd-", "a--bcde"]
        );
    }

    #[test]
    fn equal_operations_meet_between_anchors() {
        assert_eq!(
            aligned(&[NO_INDEX, NO_INDEX, NO_INDEX, 1], ["m m c x", "c x"]),
            ["mmcx", "--cx"]
        );
    }
}
