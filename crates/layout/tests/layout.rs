//! Orders and matches of made-up items.

use dexalloc_layout::{DeflateModel, Print, better_places, counterparts, similar_together};
use dexalloc_testkit::Random;

fn noise(random: &mut Random, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.bits() as u8).collect()
}

/// An item's rough hash is its tens.
fn prints(hashes: &[u64]) -> Vec<Print> {
    let print = |&exact: &u64| Print {
        exact,
        rough: exact / 10,
    };
    hashes.iter().map(print).collect()
}

#[test]
fn the_members_of_a_family_become_neighbours() {
    const FAMILIES: usize = 50;
    let mut random = Random::new(1);
    let shared: Vec<_> = (0..FAMILIES).map(|_| noise(&mut random, 200)).collect();
    let member = |item: usize| [&shared[item % FAMILIES][..], &noise(&mut random, 40)].concat();
    let items: Vec<Vec<u8>> = (0..4 * FAMILIES).map(member).collect();
    let mut order = similar_together(&[items.iter().map(Vec::as_slice).collect()]);
    let runs = order.chunk_by(|a, b| a % FAMILIES as u32 == b % FAMILIES as u32);
    assert_eq!(runs.count(), FAMILIES);
    order.sort_unstable();
    assert!(order.into_iter().eq(0..items.len() as u32));
}

#[test]
fn each_item_is_placed_once_whatever_its_length() {
    let mut random = Random::new(2);
    let items: Vec<_> = (0..300).map(|length| noise(&mut random, length)).collect();
    let mut order = similar_together(&[items.iter().map(Vec::as_slice).collect()]);
    order.sort_unstable();
    assert!(order.into_iter().eq(0..300));
    assert!(similar_together(&[Vec::new()]).is_empty());
}

#[test]
fn equal_items_are_told_apart_by_their_neighbours() {
    let (old, new) = (prints(&[10, 70, 20, 70]), prints(&[20, 70, 10, 70]));
    assert_eq!(counterparts(&old, &new), [2, 3, 0, 1].map(Some));
}

#[test]
fn a_changed_item_is_found_and_a_new_one_is_not() {
    let (old, new) = (prints(&[10, 20, 30]), prints(&[30, 99, 10, 21]));
    assert_eq!(counterparts(&old, &new), [Some(2), None, Some(0), Some(1)]);
}

#[test]
fn new_items_join_their_likes_and_old_ones_only_within_the_budget() {
    let mut random = Random::new(5);
    let [a, b, c] = [(); 3].map(|()| noise(&mut random, 100));
    let items: [&[u8]; 5] = [&a, &b, &c, &a, &b];
    let offsets = [Some(0), Some(100_000), None, Some(200_000), None];
    let places = |budget| better_places(&items, &offsets, budget);
    assert_eq!(places(99), [None, None, None, None, Some(100_000)]);
    // Once the first has moved, its twin has no reason to.
    let moved = [Some(200_000), None, None, None, Some(100_000)];
    assert_eq!(places(1000), moved);
}

#[test]
fn a_repeat_costs_less_than_new_bytes() {
    let (bytes, mut model) = (noise(&mut Random::new(3), 100), DeflateModel::default());
    let (fresh, repeated) = (model.bits(&[], &bytes), model.bits(&bytes, &bytes));
    assert!(
        fresh >= 6 * bytes.len() && repeated < fresh / 10,
        "{fresh} and {repeated}"
    );
}
