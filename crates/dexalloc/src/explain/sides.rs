//! The old and the new code side by side, with the live range of each register as a bar.

use super::code::Code;
use super::document::Comparison;
use super::graph::hue;
use super::moves::{Move, move_at};
use super::ranges::{Lanes, Ranges, Step};
use crate::page::{cut, grouped};
use dexalloc_dex::NO_INDEX;
use maud::{Markup, html};
use std::fmt::Write;

const MAX_ROWS: usize = 2000;
/// As in the style sheet. The row above the code holds the numbers of the registers.
const ROW_HEIGHT: usize = 20;

pub(super) fn render(comparison: &Comparison) -> Markup {
    let Comparison { old, new, stands_for, moves } = comparison;
    let rows = align(stands_for, new.lines.len());
    let [left, right] = [0, 1].map(|side| rows.iter().take(MAX_ROWS).map(|row| row[side]).collect::<Vec<_>>());
    html! {
        div.sides { (side("Old", old, &left, &[])) (side("New", new, &right, moves)) }
        (cut(left.len(), rows.len(), "rows"))
    }
}

/// The old and the new position in each row. As many instructions as can be stand beside those that they became.
fn align(stands_for: &[u32], new_count: usize) -> Vec<[Option<usize>; 2]> {
    // The longest increasing subsequence: the best end for each length, and what comes before each position.
    let (mut ends, mut before) = (Vec::<usize>::new(), vec![None; stands_for.len()]);
    for (old, &new) in stands_for.iter().enumerate().filter(|&(_, &new)| new != NO_INDEX) {
        let length = ends.partition_point(|&end| stands_for[end] < new);
        before[old] = length.checked_sub(1).map(|shorter| ends[shorter]);
        if length == ends.len() { ends.push(old) } else { ends[length] = old }
    }
    let anchors: Vec<usize> = std::iter::successors(ends.last().copied(), |&old| before[old]).collect();
    let anchors = anchors.into_iter().rev().map(|old| [old, stands_for[old] as usize]);

    let (mut rows, mut next) = (Vec::new(), [0, 0]);
    for end in anchors.chain([[stands_for.len(), new_count]]) {
        for offset in 0..(end[0] - next[0]).max(end[1] - next[1]) {
            rows.push([0, 1].map(|side| Some(next[side] + offset).filter(|&position| position < end[side])));
        }
        next = end;
    }
    rows
}

fn side(title: &str, code: &Code, rows: &[Option<usize>], moves: &[Move]) -> Markup {
    let ranges = Ranges::new(&code.body, rows.iter().flatten().count());
    html! {
        div.side {
            h3 {
                (title)
                span { (grouped(code.body.units)) " units, " (grouped(code.body.registers)) " registers" }
                @if ranges.hidden > 0 { span { "bars for the " (ranges.registers.len()) " busiest" } }
            }
            div.listing {
                (bars(&ranges, rows))
                div.lines {
                    @for row in rows {
                        @if let Some(position) = *row { (line(code, position, moves)) } @else { div.line {} }
                    }
                }
            }
        }
    }
}

fn line(code: &Code, position: usize, moves: &[Move]) -> Markup {
    let (insn, text) = (&code.body.insns[position], &code.lines[position]);
    // Registers come before any name or string.
    let words: Vec<&str> = text.split_inclusive([' ', '{', '}', ',']).collect();
    let is_late = |word: &&str| word.starts_with(['L', '[', '"', '#', '(']);
    let (operands, rest) = words.split_at(words.iter().position(is_late).unwrap_or(words.len()));
    html! {
        div.line.move[insn.op.is_move()] {
            span.at { (position) }
            span.text title=(format!("{:#06x}: {text}", insn.pc)) {
                @for word in operands {
                    @let name = word.trim_end_matches([' ', '}', ',']);
                    @if let Some(register) = name.strip_prefix('v').and_then(|number| number.parse().ok()) {
                        span.register style={ "--hue:" (hue(register)) } { (name) } (word[name.len()..])
                    } @else { (word) }
                }
                (without_packages(&rest.concat()))
            }
            @if let Some(found) = move_at(moves, position) { span.cause title=(found.detail) { (found.cause.name()) } }
        }
    }
}

/// `LFoo;->run(LFile;)V` for `Lcom/example/Foo;->run(Ljava/io/File;)V`. A string stays as it is.
fn without_packages(reference: &str) -> String {
    let shorten = |part: &str| {
        let start = part.rfind(['(', ')', ':', ' ']).unwrap_or(0);
        match (part[start..].find('L'), part[start..].rfind('/')) {
            (Some(class), Some(slash)) if class < slash => {
                [&part[..=start + class], &part[start + slash + 1..]].concat()
            }
            _ => part.to_owned(),
        }
    };
    if reference.starts_with('"') {
        reference.to_owned()
    } else {
        reference.split_inclusive(';').map(shorten).collect()
    }
}

fn bars(ranges: &Ranges, rows: &[Option<usize>]) -> Markup {
    // In a row that only the other side fills, the bars are those that lead into the next instruction.
    let mut next = 0;
    let step = |row: &Option<usize>| match *row {
        Some(position) => {
            next = position + 1;
            ranges.steps[position]
        }
        None => {
            let live = ranges.steps.get(next).map_or(0, |step| step.live_in);
            Step { live_in: live, live_out: live, ..Step::default() }
        }
    };
    let steps: Vec<Step> = rows.iter().map(step).collect();
    let digits = ranges.registers.last().map_or(1, |register| register.to_string().len());
    let is_upright = digits <= 2;
    let lane_width = 12;
    html! {
        svg.lanes role="img" aria-label="live ranges" width=(ranges.registers.len() * lane_width + 8) height=((rows.len() + 1) * ROW_HEIGHT) {
            @for (lane, &register) in ranges.registers.iter().enumerate() {
                @let x = 12 + lane * lane_width;
                @let [live, writes, reads] = lane_paths(&steps, 1 << lane, x);
                g style={ "--hue:" (hue(register)) } {
                    title { "v" (register) }
                    text x=(x) y="14" transform=[(!is_upright).then(|| format!("rotate(-90 {x} 11)"))] { (register) }
                    path.live d=(live) {}
                    path.reads d=(reads) {}
                    path.writes d=(writes) {}
                }
            }
        }
    }
}

/// The bars, the dots of writes and the ticks of reads. A row's upper half shows what is live before its instruction.
fn lane_paths(steps: &[Step], lane: Lanes, x: usize) -> [String; 3] {
    let [mut live, mut writes, mut reads] = [const { String::new() }; 3];
    let halves: Vec<bool> =
        steps.iter().flat_map(|step| [step.live_in & lane != 0, step.live_out & lane != 0]).collect();
    let mut y = ROW_HEIGHT;
    for run in halves.chunk_by(|a, b| a == b) {
        let length = run.len() * ROW_HEIGHT / 2;
        if run[0] {
            _ = write!(live, "M{x} {y}v{length}");
        }
        y += length;
    }
    for (row, step) in steps.iter().enumerate() {
        let y = (row + 1) * ROW_HEIGHT + ROW_HEIGHT / 2;
        if step.writes & lane != 0 {
            _ = write!(writes, "M{x} {y}h0");
        } else if step.reads & lane != 0 {
            _ = write!(reads, "M{} {y}h10", x - 5);
        }
    }
    [live, writes, reads]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merged_tail_does_not_upset_the_rows() {
        let rows = align(&[0, 3, NO_INDEX, 1, 2, 3], 5);
        let [old, new] =
            [0, 1].map(|side| rows.iter().map(|row| row[side].map_or(-1, |at| at as i32)).collect::<Vec<_>>());
        assert_eq!((old, new), (vec![0, 1, 2, 3, 4, 5, -1], vec![0, -1, -1, 1, 2, 3, 4]));
    }

    #[test]
    fn packages_go_but_strings_stay() {
        assert_eq!(without_packages("La/List;->getList(I[Lb/L/C;J)Ld/E;"), "LList;->getList(I[LC;J)LE;");
        assert_eq!(without_packages("LA;->isLow:Lb/C;"), "LA;->isLow:LC;");
        assert_eq!(without_packages("\"La/B;\""), "\"La/B;\"");
    }
}
