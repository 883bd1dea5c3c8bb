//! Graphs to draw, and their form in Graphviz's language.

use super::names::clipped_to;
use crate::text::printable;
use std::collections::BTreeSet;
use std::fmt::Write;

/// No layout of more could be read.
const MAX_NODES: usize = 1000;
const MAX_LINES: usize = 60;
const MAX_LINE_CHARACTERS: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// An edge to a later node goes down.
    Layers,
    Ring,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    Plain,
    Dashed,
    Arrow,
    DashedArrow,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) line: Line,
}

pub(super) struct Node {
    pub(super) label: String,
    pub(super) lines: Vec<String>,
    /// It gives the colour.
    pub(super) register: Option<u32>,
}

impl Node {
    pub(super) fn new(label: String, lines: Vec<String>) -> Node {
        let mut shown: Vec<_> = lines
            .iter()
            .take(MAX_LINES)
            .map(|line| clipped_to(&printable(line), MAX_LINE_CHARACTERS))
            .collect();
        shown.extend(
            (lines.len() > MAX_LINES).then(|| format!("and {} more", lines.len() - MAX_LINES)),
        );
        Node {
            label,
            lines: shown,
            register: None,
        }
    }

    pub(super) fn title(&self) -> String {
        self.register.map_or_else(
            || self.label.clone(),
            |register| format!("{}:v{register}", self.label),
        )
    }
}

pub(super) struct Graph {
    pub(super) layout: Layout,
    pub(super) caption: &'static str,
    /// The first of `total`.
    pub(super) nodes: Vec<Node>,
    pub(super) total: usize,
    pub(super) edges: BTreeSet<Edge>,
}

impl Graph {
    pub(super) fn new<T>(
        layout: Layout,
        caption: &'static str,
        items: &[T],
        node: impl Fn(&T) -> Node,
    ) -> Graph {
        let nodes = items.iter().take(MAX_NODES).map(node).collect();
        Graph {
            layout,
            caption,
            nodes,
            total: items.len(),
            edges: BTreeSet::new(),
        }
    }

    /// Adds an edge, unless one of its ends is past the limit.
    pub(super) fn join(&mut self, edge: Edge) {
        if edge.from.max(edge.to) < self.nodes.len() {
            self.edges.insert(edge);
        }
    }

    pub(super) fn dot(&self, name: &str, method: &str) -> String {
        let mut heading = vec![
            clipped_to(method, MAX_LINES * MAX_LINE_CHARACTERS / 4),
            self.caption.to_owned(),
        ];
        heading.extend(
            (self.nodes.len() < self.total)
                .then(|| format!("The first {} of {} nodes.", self.nodes.len(), self.total)),
        );
        let mut text = format!(
            "digraph \"{name}\" {{\n  label={}; labelloc=t;\n",
            quoted(&heading)
        );
        text.push_str("  node [shape=box, fontname=monospace, fontsize=10];\n");
        for (number, node) in self.nodes.iter().enumerate() {
            let fill = |register| {
                format!(
                    ", style=filled, fillcolor=\"{:.3} 0.25 1\"",
                    f64::from(hue(register)) / 360.0
                )
            };
            let label = quoted([&node.title()].into_iter().chain(&node.lines));
            _ = writeln!(
                text,
                "  n{number} [label={label}{}];",
                node.register.map(fill).unwrap_or_default()
            );
        }
        for Edge { from, to, line } in &self.edges {
            let style = match line {
                Line::Plain => " [dir=none]",
                Line::Dashed => " [dir=none, style=dashed]",
                Line::Arrow => "",
                Line::DashedArrow => " [style=dashed]",
            };
            _ = writeln!(text, "  n{from} -> n{to}{style};");
        }
        text + "}\n"
    }
}

/// A label of lines that are flush left. Graphviz reads backslash escapes and HTML entities in it.
fn quoted<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let escaped = |line: &String| {
        line.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            + "\\l"
    };
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<String>())
}

/// In degrees. Steps of the golden angle keep neighbouring registers apart.
pub(super) fn hue(register: u32) -> u32 {
    (215 + register * 137) % 360
}
