//! Chooses the order of the items in a new DEX file.

use super::packaging::Startup;
use dexalloc_dex::{DEBUG_OFFSET_FIELD, SectionKind};
use dexalloc_model::{Draft, Order};

pub(super) fn choose(draft: &Draft, startup: &Startup) -> Order {
    let mut order = Order::of_input(draft);
    let code = code_order(draft, startup);
    order.set_items(
        SectionKind::DebugItems,
        draft.debug_items_by_first_use(&code),
    );
    order.set_items(SectionKind::Code, code);
    order
}

/// The order of the input may follow a start-up profile, so items change places only within a page of memory. There
/// the start-up code comes first, and short items, which are mostly header, are sorted, since that deflates better.
fn code_order(draft: &Draft, startup: &Startup) -> Vec<u32> {
    const PAGE_BYTES: u32 = 16 << 10;
    const SHORT_BYTES: usize = 64;
    let items = draft.items(SectionKind::Code);
    let key = |item: u32| {
        let bytes = items.get(item);
        let mut head = [u8::MAX; 16];
        if bytes.len() <= SHORT_BYTES {
            let (sizes, rest) = bytes.split_at(DEBUG_OFFSET_FIELD);
            for (to, &byte) in head.iter_mut().zip(sizes.iter().chain(&rest[4..])) {
                *to = byte;
            }
        }
        let offset = items.input_offset(item).unwrap_or(u32::MAX);
        let mut users = draft
            .code_users(item)
            .iter()
            .filter_map(|user| user.input_method);
        let runs_later = !users.any(|method| startup.runs_at_startup(method));
        (
            offset / PAGE_BYTES,
            runs_later,
            u128::from_be_bytes(head),
            offset,
            item,
        )
    };
    let mut keys: Vec<_> = (0..items.len() as u32).map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|(.., item)| item).collect()
}
