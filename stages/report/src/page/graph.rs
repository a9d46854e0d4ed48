//! The graph of stages, in layers from the top down.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use arbiter_artifacts::manifest::{Manifest, Node};
use serde::Serialize;

use super::capped::{Capped, NAME, NOTE};
use crate::summary::is_command;
use crate::text::{Face, count, shorten};

/// The most boxes that are drawn, inputs included.
const MOST_BOXES: usize = 60;
const MOST_LISTED: usize = 200;

const BOX_HEIGHT: i32 = 44;
const LAYER_HEIGHT: i32 = 82;
/// The room for the boxes of one layer. Lanes between them need more.
const LAYER_WIDTH: i32 = 1000;
const GAP: i32 = 20;
const NAME_FACE: Face = Face { size: 13.0, bold: true };
const DETAIL_FACE: Face = Face::regular(11.0);

/// A plan's input, or a stage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin<'a> {
    Input(&'a str),
    Stage(&'a str),
}

/// One stage, with all its nodes taken together.
pub struct Stage<'a> {
    first: &'a Node,
    nodes: usize,
    reads: BTreeSet<Origin<'a>>,
}

/// The stages, in the manifest's order.
pub fn stages(manifest: &Manifest) -> Vec<Stage<'_>> {
    let (mut stages, mut places, mut stage_of) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for node in &manifest.nodes {
        let at = *places.entry(&node.stage).or_insert(stages.len());
        if at == stages.len() {
            stages.push(Stage { first: node, nodes: 0, reads: BTreeSet::new() });
        }
        stages[at].nodes += 1;
        stages[at].reads.extend(node.reads.values().flatten().filter_map(
            |source| match &source.node {
                Some(name) => stage_of.get(name).copied(),
                None => Some(Origin::Input(&source.port)),
            },
        ));
        stage_of.insert(&node.name, Origin::Stage(&node.stage));
    }
    stages
}

/// A command may do the work of any phase, so it is shown as belonging to none.
fn phase(node: &Node) -> String {
    if is_command(node) { node.recipe.kind.clone() } else { node.phase.to_string() }
}

/// One line of the list of stages.
#[derive(Serialize)]
pub struct Listed {
    name: String,
    kind: String,
    phase: String,
    nodes: usize,
    reads: String,
}

/// The stages as a list, which also serves where the graph is too large to draw.
pub fn listing(stages: &[Stage]) -> Capped<Listed> {
    Capped::of(stages, MOST_LISTED, |stage| {
        let reads = stage.reads.iter().take(NOTE).map(|origin| match origin {
            Origin::Input(name) => format!("inputs.{}", shorten(name, NAME)),
            Origin::Stage(name) => shorten(name, NAME),
        });
        Listed {
            name: shorten(&stage.first.stage, NAME),
            kind: shorten(&stage.first.recipe.kind, NAME),
            phase: phase(stage.first),
            nodes: stage.nodes,
            reads: shorten(&reads.collect::<Vec<_>>().join(", "), NOTE),
        }
    })
}

/// The drawing.
#[derive(Serialize)]
pub struct Graph {
    width: i32,
    height: i32,
    boxes: Vec<Labelled>,
    /// SVG paths that end at a box, and so have an arrowhead.
    arrows: Vec<String>,
    /// An SVG path of the edges' other pieces.
    lanes: String,
    /// The phases that appear, for the legend.
    phases: Vec<&'static str>,
}

#[derive(Serialize)]
struct Labelled {
    name: String,
    detail: String,
    phase: String,
    #[serde(skip)]
    parents: Vec<usize>,
    #[serde(skip)]
    layer: usize,
    x: i32,
    y: i32,
    width: i32,
}

/// A box or, below its layer, the lane in which all its longer edges pass between other boxes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    layer: usize,
    owner: usize,
}

impl Labelled {
    fn new(name: &str, detail: &str, phase: String, parents: Vec<usize>, layer: usize) -> Self {
        let (name, detail) = (NAME_FACE.fit(name, 180.0), DETAIL_FACE.fit(detail, 180.0));
        let width = (NAME_FACE.width(&name).max(DETAIL_FACE.width(&detail)) as i32 / 2 + 8) * 2;
        Self { name, detail, phase, parents, layer, x: 0, y: 0, width }
    }
}

/// Each box is one layer below its lowest parent; one without parents is just above its highest child.
fn layered(stages: &[Stage]) -> Option<Vec<Labelled>> {
    let (mut boxes, mut places) = (Vec::<Labelled>::new(), BTreeMap::new());
    for stage in stages {
        if boxes.len() + stage.reads.len() > 2 * MOST_BOXES {
            return None;
        }
        for origin in &stage.reads {
            if let Origin::Input(name) = origin
                && *places.entry(*origin).or_insert(boxes.len()) == boxes.len()
            {
                boxes.push(Labelled::new(name, "input", "input".to_owned(), Vec::new(), 0));
            }
        }
        // Only earlier boxes can be parents, so even a forged manifest gives no cycle.
        let parents: Vec<usize> =
            stage.reads.iter().filter_map(|origin| places.get(origin).copied()).collect();
        let layer = parents.iter().map(|parent| boxes[*parent].layer + 1).max().unwrap_or(0);
        let node = stage.first;
        let mut detail =
            DETAIL_FACE.fit(&node.recipe.kind, if stage.nodes > 1 { 115.0 } else { 180.0 });
        if stage.nodes > 1 {
            let _ = write!(detail, " · {}", count(stage.nodes, "node", "nodes"));
        }
        places.insert(Origin::Stage(&node.stage), boxes.len());
        boxes.push(Labelled::new(&node.stage, &detail, phase(node), parents, layer));
    }
    for at in 0..boxes.len() {
        let children = boxes.iter().filter(|child| child.parents.contains(&at));
        if let Some(layer) =
            children.map(|child| child.layer).min().filter(|_| boxes[at].parents.is_empty())
        {
            boxes[at].layer = layer - 1;
        }
    }
    (1..=MOST_BOXES).contains(&boxes.len()).then(|| narrowed(boxes))
}

/// Moves boxes that nothing reads down out of each layer that is wider than the page.
fn narrowed(mut boxes: Vec<Labelled>) -> Vec<Labelled> {
    let read: BTreeSet<usize> = boxes.iter().flat_map(|it| it.parents.clone()).collect();
    for layer in 0..2 * boxes.len() {
        let mut here: Vec<usize> =
            (0..boxes.len()).filter(|at| boxes[*at].layer == layer).collect();
        here.sort_by_key(|at| !read.contains(at));
        let mut width = 0;
        for at in here {
            width += boxes[at].width + GAP;
            if width > LAYER_WIDTH && !read.contains(&at) {
                boxes[at].layer += 1;
            }
        }
    }
    boxes
}

/// Every slot, with the slots in the layer above that lead to it.
fn slots(boxes: &[Labelled]) -> BTreeMap<Slot, Vec<Slot>> {
    let mut above = BTreeMap::new();
    for (owner, child) in boxes.iter().enumerate() {
        let feeds =
            child.parents.iter().map(|parent| Slot { layer: child.layer - 1, owner: *parent });
        above.insert(Slot { layer: child.layer, owner }, feeds.collect());
        for &owner in &child.parents {
            for layer in boxes[owner].layer + 1..child.layer {
                above.insert(Slot { layer, owner }, vec![Slot { layer: layer - 1, owner }]);
            }
        }
    }
    above
}

/// The middle of every slot. Sweeps down and up put each near the mean of its neighbours, which
/// removes most crossings; each layer is then centred.
fn arrange(above: &BTreeMap<Slot, Vec<Slot>>, width: impl Fn(&Slot) -> i32) -> BTreeMap<Slot, i32> {
    let mut below = BTreeMap::<Slot, Vec<Slot>>::new();
    let mut layers = Vec::<Vec<Slot>>::new();
    for (slot, feeds) in above {
        layers.resize_with(slot.layer + 1, Vec::new);
        layers[slot.layer].push(*slot);
        feeds.iter().for_each(|feed| below.entry(*feed).or_default().push(*slot));
    }
    let mut middles: BTreeMap<Slot, i32> = above.keys().map(|slot| (*slot, 0)).collect();
    for downwards in [true, false, true, false, true] {
        for step in 0..layers.len() {
            let (at, links) =
                if downwards { (step, above) } else { (layers.len() - 1 - step, &below) };
            layers[at].sort_by_key(|slot| {
                match links.get(slot).filter(|links| !links.is_empty()) {
                    Some(links) => {
                        links.iter().map(|link| middles[link]).sum::<i32>() / links.len() as i32
                    }
                    None => middles[slot],
                }
            });
            let mut left = -layers[at].iter().map(|slot| width(slot) + GAP).sum::<i32>() / 2;
            for slot in &layers[at] {
                middles.insert(*slot, left + (width(slot) + GAP) / 2);
                left += width(slot) + GAP;
            }
        }
    }
    middles
}

impl Graph {
    /// The drawing, unless there is nothing or too much to draw.
    pub fn of(stages: &[Stage]) -> Option<Self> {
        let mut boxes = layered(stages)?;
        let above = slots(&boxes);
        let is_box = |slot: &Slot| boxes[slot.owner].layer == slot.layer;
        let width = |slot: &Slot| if is_box(slot) { boxes[slot.owner].width } else { 2 };
        let middles = arrange(&above, width);
        let half = middles.iter().map(|(slot, x)| x.abs() + width(slot) / 2).max()? + 2;
        let top = |layer: usize| 2 + layer as i32 * LAYER_HEIGHT;

        let (mut arrows, mut lanes) = (Vec::new(), String::new());
        for (slot, feeds) in &above {
            let mut starts: Vec<i32> = feeds.iter().map(|feed| half + middles[feed]).collect();
            starts.sort_unstable();
            let (count, end) = (starts.len() as i32, top(slot.layer));
            let start = end - LAYER_HEIGHT + BOX_HEIGHT;
            for (index, from) in (0..).zip(starts) {
                // Arrows into one box land side by side.
                let to = half
                    + middles[slot]
                    + (2 * index + 1 - count) * (width(slot) / count).min(20) / 2;
                let (bend, stop) = (start + 16, end - 7);
                let curve = format!("M{from} {start}C{from} {bend} {to} {} {to} {stop}", stop - 16);
                if is_box(slot) {
                    arrows.push(curve + "v1");
                } else {
                    let _ = write!(lanes, "{curve}V{}", end + BOX_HEIGHT);
                }
            }
        }
        for (owner, labelled) in boxes.iter_mut().enumerate() {
            labelled.x = half + middles[&Slot { layer: labelled.layer, owner }];
            labelled.y = top(labelled.layer);
        }
        let mut phases = vec!["input", "command", "data", "model", "training", "report"];
        phases.retain(|phase| boxes.iter().any(|labelled| labelled.phase == *phase));
        let height = boxes.iter().map(|labelled| labelled.y).max()? + BOX_HEIGHT + 2;
        Some(Self { width: 2 * half, height, boxes, arrows, lanes, phases })
    }
}
