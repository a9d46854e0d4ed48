//! `themes.reflect`: more rows of rare theme combinations, by left-right reflection.

use std::collections::BTreeMap;

use arbiter_artifacts::Digest;
use arbiter_artifacts::table::{Table, TableWriter, column};
use arbiter_chess::Position;
use arbiter_stage::{
    Columns, Context, Declaration, Flow, Level, MetricRow, Phase, PortType, Ports, Stage,
    StageError,
};
use arbiter_tables::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tagged, visit_rows};
use crate::{Question, mirror};

/// Adds the left-right mirror images of training rows whose combination of themes is rare.
///
/// Reads `train`, from `themes.split`, and writes `train`: the same rows, and their images with
/// `reflected` set. In an image, `kingsideAttack` and `queensideAttack` change places. It has no
/// opening and no `attackingF2F7`, and training leaves those labels out of its loss. A position with
/// a castling right has no image. The output `examples` has up to four puzzles, each followed by its
/// image, for `report.boards`: `puzzle`, `view`, `fen`, `last_move`, `answer` and `tags` (those that
/// a reflection changes). The output `metrics` counts the rows.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reflect {
    /// Which rows get an image.
    rows: Choice,
    /// A combination of themes is rare if at most this many rows have exactly it.
    rare: u64,
}

/// Which rows are reflected.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    /// None, for an ablation.
    None,
    /// Those whose combination of themes is rare.
    Rare,
    /// All.
    All,
}

impl Default for Reflect {
    fn default() -> Self {
        Self { rows: Choice::Rare, rare: 100 }
    }
}

/// The text of a mirror image.
struct Image {
    id: String,
    fen: String,
    moves: Vec<String>,
}

impl Image {
    fn of(row: &Tagged) -> Result<Option<Self>, StageError> {
        let position = Position::from_fen(row.fen).map_err(|error| {
            StageError::from(error).at(format_args!("puzzle {}", quoted(row.id)))
        })?;
        Ok(mirror::fen(&position).map(|fen| Self {
            id: format!("{} reflected", row.id),
            fen,
            moves: row.moves.iter().map(|played| mirror::squares(played)).collect(),
        }))
    }

    fn tagged<'a>(&'a self, original: &Tagged<'a>) -> Tagged<'a> {
        Tagged {
            id: &self.id,
            fen: &self.fen,
            moves: self.moves.iter().map(String::as_str).collect(),
            themes: mirror::themes(&original.themes),
            openings: Vec::new(),
            reflected: true,
        }
    }
}

const EXAMPLE_COLUMNS: [&str; 6] = ["puzzle", "view", "fen", "last_move", "answer", "tags"];

/// The first puzzle of each sort, with and without a side-bound theme and an opening, and its image.
#[derive(Default)]
struct Examples([Vec<[String; 6]>; 4]);

impl Examples {
    fn offer(&mut self, original: &Tagged, image: &Tagged) -> Result<(), StageError> {
        let has_side = original.themes.iter().any(|theme| mirror::SIDES.contains(theme));
        let rows =
            &mut self.0[2 * usize::from(!has_side) + usize::from(original.openings.is_empty())];
        if !rows.is_empty() {
            return Ok(());
        }
        for (view, row) in [("original", original), ("reflected", image)] {
            let fen = Question::new(row.fen, &row.moves)?.position.fen();
            let changes =
                |it: &&str| mirror::SIDES.contains(it) || !mirror::survives_reflection(it);
            let tags = row.themes.iter().copied().filter(changes);
            let tags = Vec::from_iter(tags.chain(row.openings.first().copied())).join(" ");
            let played = |at: usize| row.moves.get(at).copied().unwrap_or_default();
            rows.push([original.id, view, &fen, played(0), played(1), &tags].map(str::to_owned));
        }
        Ok(())
    }

    fn to_table(&self) -> Result<Table, StageError> {
        let cells = |at: usize| column(self.0.iter().flatten().map(|row| row[at].as_str()));
        Ok(Table::new(EXAMPLE_COLUMNS.iter().enumerate().map(|(at, name)| (*name, cells(at))))?)
    }
}

fn combination(row: &Tagged) -> Digest {
    Digest::of(row.themes.join("\0").as_bytes())
}

impl Stage for Reflect {
    const DECLARATION: Declaration =
        Declaration::new("themes.reflect", Phase::Data, Level::Results, env!("ARBITER_CODE"));

    fn ports(&self) -> Ports {
        Ports::new()
            .input("train", PortType::Table)
            .output("train", PortType::Table)
            .output("examples", PortType::Table)
            .output("metrics", PortType::Metrics)
    }

    fn flow(&self) -> Flow {
        Flow::mixing().copy("train", "train", Columns::all())
    }

    fn run(&self, context: &Context) -> Result<(), StageError> {
        let mut counts = BTreeMap::<Digest, u64>::new();
        visit_rows(context, "train", |rows| {
            if let Some(row) = rows.iter().find(|row| row.reflected) {
                return Err(StageError::new(format!("{} is a reflection already", quoted(row.id))));
            }
            rows.iter().for_each(|row| *counts.entry(combination(row)).or_default() += 1);
            Ok(())
        })?;
        let is_chosen = |row: &&Tagged| match self.rows {
            Choice::None => false,
            Choice::Rare => counts.get(&combination(row)).is_some_and(|it| *it <= self.rare),
            Choice::All => true,
        };
        let mut writer = TableWriter::create(context.output("train")?, &Tagged::to_table(&[])?)?;
        let (mut examples, mut reflected, mut castling) = (Examples::default(), 0, 0);
        let originals = visit_rows(context, "train", |rows| {
            let mut images = Vec::new();
            for row in rows.iter().filter(is_chosen) {
                match Image::of(row)? {
                    Some(image) => images.push((row, image)),
                    None => castling += 1,
                }
            }
            let added = Vec::from_iter(images.iter().map(|(row, image)| image.tagged(row)));
            images
                .iter()
                .zip(&added)
                .try_for_each(|((row, _), image)| examples.offer(row, image))?;
            reflected += added.len();
            writer.append(&Tagged::to_table(&rows)?)?;
            Ok(writer.append(&Tagged::to_table(&added)?)?)
        })?;
        writer.finish()?;
        examples.to_table()?.write(context.output("examples")?)?;
        let totals = [
            ("rows", originals + reflected),
            ("reflected", reflected),
            ("left_for_castling", castling),
            ("combinations", counts.len()),
        ];
        let metrics = totals.map(|(name, total)| MetricRow::new(name, total as f64));
        Ok(MetricRow::write(&metrics, context.output("metrics")?)?)
    }
}
