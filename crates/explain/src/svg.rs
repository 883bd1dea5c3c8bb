//! Lays out the first nodes of a graph, and draws them as inline SVG.

use crate::graph::{Edge, Graph, Layout, Line, hue};
use dexalloc_pages::grouped;
use maud::{Markup, html};
use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::fmt::Write;

const MAX_NODES: usize = 40;
/// A ring of more is all lines.
const MAX_RING_NODES: usize = 28;
const NODE_HEIGHT: f64 = 20.0;
const CHARACTER_WIDTH: f64 = 6.7;
const LAYER_HEIGHT: f64 = 46.0;
const GAP: f64 = 10.0;

#[derive(Clone, Copy, Default)]
struct Point {
    x: f64,
    y: f64,
}

/// The path of an edge, and the two points that give the tip of its arrow and its direction.
struct Route {
    path: String,
    tip: [Point; 2],
}

struct Drawing {
    size: Point,
    centres: Vec<Point>,
    /// One for each edge.
    routes: Vec<Route>,
}

/// Nothing, if there is no edge to see.
pub(crate) fn figure(graph: &Graph) -> Markup {
    let shown = choose(graph);
    let renumbered = |edge: &Edge| {
        Some(Edge {
            from: shown.binary_search(&edge.from).ok()?,
            to: shown.binary_search(&edge.to).ok()?,
            ..*edge
        })
    };
    let edges: Vec<Edge> = graph.edges.iter().filter_map(renumbered).collect();
    if edges.is_empty() {
        return html! {};
    }
    let nodes: Vec<_> = shown.iter().map(|&node| &graph.nodes[node]).collect();
    let widths: Vec<f64> = nodes
        .iter()
        .map(|node| node.title().len() as f64 * CHARACTER_WIDTH + 12.0)
        .collect();
    let drawing = if graph.layout == Layout::Ring {
        ring(&widths, &edges)
    } else {
        layers(&widths, &edges)
    };
    html! {
        figure {
            figcaption { (graph.caption) }
            div.scroll {
                svg.graph role="img" aria-label=(graph.caption) width=(drawing.size.x.ceil()) height=(drawing.size.y.ceil()) {
                    @for (edge, route) in edges.iter().zip(&drawing.routes) {
                        @let is_dashed = matches!(edge.line, Line::Dashed | Line::DashedArrow);
                        path.edge.plain[edge.line == Line::Plain].dashed[is_dashed] d=(route.path) {}
                        @if matches!(edge.line, Line::Arrow | Line::DashedArrow) { path.head d=(arrow_head(route.tip)) {} }
                    }
                    @for (number, ((node, centre), width)) in nodes.iter().zip(&drawing.centres).zip(&widths).enumerate() {
                        @let own = edges.iter().zip(&drawing.routes).filter(|(edge, _)| [edge.from, edge.to].contains(&number));
                        g {
                            path.own d=(own.map(|(_, route)| &route.path[..]).collect::<String>()) {}
                            title { (node.lines.join("\n")) }
                            rect x=((centre.x - width / 2.0).round()) y=((centre.y - NODE_HEIGHT / 2.0).round())
                                width=(width.round()) height=(NODE_HEIGHT) rx="5"
                                style=[node.register.map(|register| format!("--hue:{}", hue(register)))] {}
                            text x=(centre.x.round()) y=(centre.y.round() + 4.0) { (node.title()) }
                        }
                    }
                }
            }
            @if edges.len() < graph.edges.len() || graph.nodes.len() < graph.total { p.cut { (shown.len()) " of " (grouped(graph.total)) " nodes are drawn." } }
        }
    }
}

/// The nodes to draw, ascending: the first that are joined to each other, or all of a small ring.
fn choose(graph: &Graph) -> Vec<usize> {
    let limit = if graph.layout == Layout::Ring {
        MAX_RING_NODES
    } else {
        MAX_NODES
    };
    if graph.layout == Layout::Ring && graph.total <= limit {
        return (0..graph.total).collect();
    }
    let mut links: Vec<_> = graph
        .edges
        .iter()
        .map(|edge| [edge.from.max(edge.to), edge.from.min(edge.to)])
        .collect();
    links.sort_unstable();
    let mut shown = BTreeSet::new();
    for ends in links {
        if shown.len() + ends.iter().filter(|&end| !shown.contains(end)).count() > limit {
            break;
        }
        shown.extend(ends);
    }
    shown.into_iter().collect()
}

fn arrow_head([from, tip]: [Point; 2]) -> String {
    let angle = (from.y - tip.y).atan2(from.x - tip.x);
    let [a, b] = [angle - 0.4, angle + 0.4].map(|angle| Point {
        x: tip.x + 8.0 * angle.cos(),
        y: tip.y + 8.0 * angle.sin(),
    });
    format!(
        "M{:.1} {:.1}L{:.1} {:.1} {:.1} {:.1}z",
        tip.x, tip.y, a.x, a.y, b.x, b.y
    )
}

/// Clockwise from the top. Edges end on a circle inside the nodes, so that they cross none.
fn ring(widths: &[f64], edges: &[Edge]) -> Drawing {
    let count = widths.len() as f64;
    let widest = widths.iter().copied().fold(0.0, f64::max);
    let radius = (count * (widest + 2.0) / TAU * 0.9).max(60.0);
    let middle = Point {
        x: radius + widest + GAP,
        y: radius + NODE_HEIGHT + GAP,
    };
    let direction = |node: usize| (TAU * node as f64 / count).sin_cos();
    let port = |node: usize| Point {
        x: middle.x + radius * direction(node).0,
        y: middle.y - radius * direction(node).1,
    };
    let centre = |node: usize| {
        let (sin, cos) = direction(node);
        let reach = 1.0 / sin.abs().max(cos.abs());
        Point {
            x: port(node).x + sin * reach * widths[node] / 2.0,
            y: port(node).y - cos * reach * NODE_HEIGHT / 2.0,
        }
    };
    let route = |edge: &Edge| {
        let (from, to) = (port(edge.from), port(edge.to));
        let bend = Point {
            x: 0.35 * (from.x + to.x) + 0.3 * middle.x,
            y: 0.35 * (from.y + to.y) + 0.3 * middle.y,
        };
        let path = format!(
            "M{:.0} {:.0}Q{:.0} {:.0} {:.0} {:.0}",
            from.x, from.y, bend.x, bend.y, to.x, to.y
        );
        Route {
            path,
            tip: [bend, to],
        }
    };
    Drawing {
        size: Point {
            x: 2.0 * middle.x,
            y: 2.0 * middle.y,
        },
        centres: (0..widths.len()).map(centre).collect(),
        routes: edges.iter().map(route).collect(),
    }
}

/// A node, or the place where an edge passes a layer.
struct Slot {
    layer: usize,
    width: f64,
    /// The slots of the layer above that it is joined to.
    above: Vec<usize>,
    x: f64,
}

/// Each node lies below all earlier ones that it is joined to, and an edge has a slot in each layer that it passes.
fn layers(widths: &[f64], edges: &[Edge]) -> Drawing {
    let mut slots: Vec<Slot> = widths
        .iter()
        .map(|&width| Slot {
            layer: 0,
            width,
            above: Vec::new(),
            x: 0.0,
        })
        .collect();
    let ends = |edge: &Edge| (edge.from.min(edge.to), edge.from.max(edge.to));
    let mut links: Vec<_> = edges
        .iter()
        .map(ends)
        .filter(|(upper, lower)| upper != lower)
        .collect();
    links.sort_unstable();
    links.iter().for_each(|&(upper, lower)| {
        slots[lower].layer = slots[lower].layer.max(slots[upper].layer + 1)
    });

    let mut chain = |edge: &Edge| {
        let (upper, lower) = ends(edge);
        let mut chain = vec![upper];
        for layer in slots[upper].layer + 1..slots[lower].layer {
            slots.push(Slot {
                layer,
                width: 0.0,
                above: vec![chain[chain.len() - 1]],
                x: 0.0,
            });
            chain.push(slots.len() - 1);
        }
        if upper != lower {
            slots[lower].above.push(chain[chain.len() - 1]);
            chain.push(lower);
        }
        if edge.from > edge.to {
            chain.reverse();
        }
        chain
    };
    let chains: Vec<Vec<usize>> = edges.iter().map(&mut chain).collect();
    let size = place(&mut slots);
    let centre = |slot: &Slot| Point {
        x: slot.x,
        y: 2.0 * GAP + slot.layer as f64 * LAYER_HEIGHT,
    };
    let route = |chain: &Vec<usize>| match chain[..] {
        [only] => loop_route(centre(&slots[only]), slots[only].width),
        _ => layered_route(
            &chain
                .iter()
                .map(|&slot| centre(&slots[slot]))
                .collect::<Vec<_>>(),
        ),
    };
    Drawing {
        size,
        centres: slots[..widths.len()].iter().map(centre).collect(),
        routes: chains.iter().map(route).collect(),
    }
}

/// Puts each slot as near as it can to the middle of those above it, and tells the size of the whole.
fn place(slots: &mut [Slot]) -> Point {
    let depth = slots.iter().map(|slot| slot.layer).max().unwrap_or(0);
    for layer in 0..=depth {
        let wish = |slot: &Slot| {
            slot.above.iter().map(|&above| slots[above].x).sum::<f64>()
                / slot.above.len().max(1) as f64
        };
        let members = slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.layer == layer);
        let mut row: Vec<(f64, usize)> =
            members.map(|(number, slot)| (wish(slot), number)).collect();
        row.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut free, mut pushed) = (f64::MIN, 0.0);
        for &(wish, number) in &row {
            let slot = &mut slots[number];
            slot.x = wish.max(free + slot.width / 2.0);
            (free, pushed) = (slot.x + slot.width / 2.0 + GAP, pushed + slot.x - wish);
        }
        row.iter()
            .for_each(|&(_, number)| slots[number].x -= pushed / row.len() as f64);
    }
    let left = slots
        .iter()
        .map(|slot| slot.x - slot.width / 2.0)
        .fold(f64::MAX, f64::min);
    slots.iter_mut().for_each(|slot| slot.x += 2.0 * GAP - left);
    let right = slots
        .iter()
        .map(|slot| slot.x + slot.width / 2.0)
        .fold(0.0, f64::max);
    Point {
        x: right + 2.0 * GAP,
        y: 4.0 * GAP + depth as f64 * LAYER_HEIGHT,
    }
}

/// Straight through each layer, and curved between them.
fn layered_route(centres: &[Point]) -> Route {
    // An edge that goes up keeps to the right of one that goes down between the same nodes.
    let (half, shift) = if centres[1].y > centres[0].y {
        (NODE_HEIGHT / 2.0, 0.0)
    } else {
        (-NODE_HEIGHT / 2.0, 7.0)
    };
    let (mut path, mut tip) = (String::new(), Point::default());
    for (number, pair) in centres.windows(2).enumerate() {
        let x0 = pair[0].x + if number == 0 { shift } else { 0.0 };
        tip = Point {
            x: pair[1].x
                + if number + 2 == centres.len() {
                    shift
                } else {
                    0.0
                },
            y: pair[1].y - half,
        };
        let (command, y0, middle) = (
            if number == 0 { 'M' } else { 'L' },
            pair[0].y + half,
            (pair[0].y + pair[1].y) / 2.0,
        );
        _ = write!(
            path,
            "{command}{x0:.0} {y0}C{x0:.0} {middle} {:.0} {} {:.0} {}",
            tip.x,
            y0 + half / 2.0,
            tip.x,
            tip.y
        );
    }
    Route {
        path,
        tip: [
            Point {
                x: tip.x,
                y: tip.y - half,
            },
            tip,
        ],
    }
}

fn loop_route(centre: Point, width: f64) -> Route {
    let tip = Point {
        x: (centre.x + width / 2.0).round(),
        y: centre.y - 5.0,
    };
    Route {
        path: format!("M{} {}c16 8 16-18 0-10", tip.x, centre.y + 5.0),
        tip: [
            Point {
                x: tip.x + 16.0,
                y: tip.y - 3.0,
            },
            tip,
        ],
    }
}
