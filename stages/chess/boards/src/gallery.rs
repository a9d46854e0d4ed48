//! `report.boards`: positions from a table, drawn as boards.

use std::rc::Rc;

use arbiter_report::board::{Board, MASKED, definitions, squares};
use arbiter_report::chart::gallery::{Gallery, Tile};
use arbiter_report::kinds::filter::{Filter, top_problem};
use arbiter_report::kinds::rows::{Rows, at_most};
use arbiter_report::kinds::{Labels, Names, first_of, or, write_blank};
use arbiter_stage::{
    Context, Declaration, Flow, Level, ParamProblem, Phase, PortType, Ports, Stage, StageError,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_BOARDS: usize = 120;
const MOST_ARROWS: usize = 16;
/// The smallest board whose coordinates can be read.
const LEGIBLE: f64 = 190.0;

/// Boards with captions, in groups: a gallery, pairs to compare, or the steps of one position.
///
/// Wire one or more tables, under port names of your choice, with a row for each board. Each gathered
/// axis counts as a column, and so does `port`. Any arrangement of pieces is drawn, legal or not.
/// The output `figure` is an SVG of at most 120 boards.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Boards {
    /// The column of FENs. Only the placement is read, in which `?` is a masked square.
    #[serde(default = "fen")]
    fen: String,
    /// The columns written under each board: a caption, then remarks in lighter type.
    #[serde(default)]
    caption: Option<Names>,
    /// The columns that choose a board's group. Each group has a heading and starts a new row.
    #[serde(default)]
    group: Option<Names>,
    /// The column of squares and UCI moves to tint, separated by spaces: `e2e4`, `e1 h4`.
    #[serde(default)]
    highlight: Option<String>,
    /// The column of UCI moves to draw as arrows, at most 16 on a board.
    #[serde(default)]
    arrow: Option<String>,
    /// The column that is true where Black is at the bottom.
    #[serde(default)]
    flip: Option<String>,
    /// The rows to keep.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// Shows only this many boards of each group, from the first.
    #[serde(default)]
    top: Option<usize>,
    /// The boards in a row, from 1 to 12.
    #[serde(default = "four")]
    across: usize,
    /// The side of a board, from 80 to 600 pixels. By default what fills the row, from 120 to 280.
    #[serde(default)]
    size: Option<u32>,
    /// Whether files and ranks are named. By default, on boards of at least 190 pixels.
    #[serde(default)]
    coordinates: Option<bool>,
    /// The title. By default, "Positions".
    #[serde(default)]
    title: String,
    /// A remark that the report shows under the figure.
    #[serde(default)]
    note: String,
    /// What to show in place of a column's name or a cell's text.
    #[serde(default)]
    labels: Labels,
}

fn fen() -> String {
    "fen".to_owned()
}

fn four() -> usize {
    4
}

/// The board of one row's cells, each of which may be empty.
fn board([fen, highlight, arrow, flip]: [&str; 4]) -> Result<Board, StageError> {
    let flipped = match flip {
        "true" | "1" => true,
        "false" | "0" | "" => false,
        other => {
            return Err(StageError::new(format!("{} is neither true nor false", quoted(other))));
        }
    };
    let board = Board::parse(fen)?.flipped(flipped);
    let board = squares(highlight)?.into_iter().fold(board, Board::highlight);
    let ends = squares(arrow)?;
    at_most(ends.len() / 2, MOST_ARROWS, "arrows on one board", "list fewer moves")?;
    match ends.as_chunks() {
        (moves, []) => {
            Ok(moves.iter().fold(board, |board, [from, to]| board.arrow(*from, *to, 1.0)))
        }
        _ => Err(StageError::new(format!("{} is not a list of moves", quoted(arrow)))
            .with_hint("write an arrow as `e2e4`")),
    }
}

impl Stage for Boards {
    const DECLARATION: Declaration =
        Declaration::new("report.boards", Phase::Report, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new().open(PortType::Table).output("figure", PortType::Figure)
    }

    fn flow(&self) -> Flow {
        Flow::mixing()
    }

    fn validate(&self) -> Vec<ParamProblem> {
        let problems = [
            self.caption.as_ref().and_then(|caption| caption.problem("caption", 0)),
            self.group.as_ref().and_then(|group| group.problem("group", 0)),
            self.filter.problem(),
            top_problem(self.top, MOST_BOARDS),
            ParamProblem::outside("across", self.across, 1..=12),
            self.size.and_then(|size| ParamProblem::outside("size", size, 80..=600)),
        ];
        problems.into_iter().flatten().collect()
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let rows = Rows::read(context, &self.filter, &self.labels)?;
        let groups = rows.groups(Names::of(&self.group), false)?;
        let (members, top) = (groups.members(), self.top.unwrap_or(usize::MAX));
        let shown = members.iter().map(|rows| rows.len().min(top)).sum();
        at_most(shown, MOST_BOARDS, "boards", "choose some with `where` or `top`")?;
        let texts = |name: &Option<String>| rows.optional(name.as_ref(), Rows::texts);
        let cells = [
            rows.texts(&self.fen)?,
            texts(&self.highlight)?,
            texts(&self.arrow)?,
            texts(&self.flip)?,
        ];
        let captions = Names::of(&self.caption).iter().map(|name| Ok((name, rows.texts(name)?)));
        let captions = captions.collect::<Result<Vec<_>, StageError>>()?;

        let exhibit = |row: &usize| {
            let board = board(cells.each_ref().map(|it| it[*row].as_deref().unwrap_or_default()));
            let caption = |(name, cells): &(&String, Vec<Option<Rc<str>>>)| {
                cells[*row].as_deref().map(|it| self.labels.alone(name, it)).unwrap_or_default()
            };
            let captions = captions.iter().map(caption).collect();
            Ok(Tile { picture: board.map_err(|error| rows.locate(*row, error))?, captions })
        };
        let group = |(name, rows): (&String, &Vec<usize>)| {
            let heading = match rows.len() > top && !name.is_empty() {
                true => format!("{name}: the first {top} of {}", arbiter_report::whole(rows.len())),
                false => name.clone(),
            };
            Ok((heading, rows.iter().take(top).map(exhibit).collect::<Result<_, StageError>>()?))
        };
        let title = or(&self.title, "Positions".to_owned());
        if shown == 0 {
            return write_blank(context, &title);
        }
        let mut subtitle =
            if self.group.is_some() { String::new() } else { first_of(shown, rows.count()) };
        let drawn = members.iter().flat_map(|rows| rows.iter().take(top));
        let mut placements = drawn.filter_map(|row| cells[0][*row].as_deref()?.split(' ').next());
        if placements.any(|placement| placement.contains(MASKED)) {
            subtitle += " A grey square with a dot is masked or unreadable.";
        }
        let gallery = Gallery {
            title,
            subtitle,
            across: self.across,
            size: self.size.map(f64::from),
            groups: groups
                .names
                .iter()
                .zip(&members)
                .map(group)
                .collect::<Result<_, StageError>>()?,
        };
        let svg = gallery.to_svg(&definitions(), |board, pixels, [x, y, size]| {
            board
                .clone()
                .coordinates(self.coordinates.unwrap_or(pixels >= LEGIBLE))
                .element(x, y, size)
        })?;
        Ok(std::fs::write(context.output("figure")?, svg)?)
    }
}
