//! The data kinds, and the table of tagged puzzles that they pass on.

mod labels;
mod reflect;
mod reweigh;
mod split;

use arbiter_artifacts::table::{Table, TableReader, column};
use arbiter_stage::{Context, StageError};
pub(crate) use labels::Labels;
pub(crate) use reflect::Reflect;
pub(crate) use reweigh::Reweigh;
pub(crate) use split::Split;

/// The most tags of one puzzle. Lichess's have up to about 15, and pairs of them are counted.
const MOST_TAGS: usize = 64;

/// One row, which borrows its text from a table.
struct Tagged<'a> {
    id: &'a str,
    fen: &'a str,
    moves: Vec<&'a str>,
    themes: Vec<&'a str>,
    openings: Vec<&'a str>,
    reflected: bool,
}

impl<'a> Tagged<'a> {
    /// Reads a table from `chess.puzzles` or from one of these kinds. Tags come sorted, each once.
    fn read(table: &'a Table) -> Result<Vec<Self>, StageError> {
        let lists = |name| table.get::<Vec<&str>>(name).map_err(crate::question::wrong_table);
        let moves = lists("moves")?;
        if !table.has("themes") {
            let has_lines = moves.is_empty() || moves.iter().any(|moves| moves.len() > 1);
            let more = if has_lines { "" } else { ", and no solution line" };
            return Err(StageError::new(format!("the file has no themes{more}"))
                .with_hint("use a file that has Lichess's column `Themes`"));
        }
        let (ids, fens) = (table.get::<&str>("id")?, table.get::<&str>("fen")?);
        let reflected = crate::reflected_rows(table)?;
        let lists = moves.into_iter().zip(lists("themes")?).zip(lists("openings")?);
        let mut rows = Vec::with_capacity(table.rows());
        for (row, ((moves, mut themes), mut openings)) in lists.enumerate() {
            for tags in [&mut themes, &mut openings] {
                tags.sort_unstable();
                tags.dedup();
            }
            let (id, fen, reflected) = (ids[row], fens[row], reflected[row]);
            if themes.len() + openings.len() > MOST_TAGS {
                let id = arbiter_tables::quoted(id);
                return Err(StageError::new(format!("puzzle {id} has over {MOST_TAGS} tags")));
            }
            rows.push(Self { id, fen, moves, themes, openings, reflected });
        }
        Ok(rows)
    }

    fn labels(&self) -> impl Iterator<Item = &'a str> {
        self.themes.iter().chain(&self.openings).copied()
    }

    fn to_table(rows: &[Self]) -> Result<Table, StageError> {
        Ok(Table::new([
            ("id", column(rows.iter().map(|row| row.id))),
            ("fen", column(rows.iter().map(|row| row.fen))),
            ("moves", column(rows.iter().map(|row| row.moves.clone()))),
            ("themes", column(rows.iter().map(|row| row.themes.clone()))),
            ("openings", column(rows.iter().map(|row| row.openings.clone()))),
            ("labels", column(rows.iter().map(|row| Vec::from_iter(row.labels())))),
            ("reflected", column(rows.iter().map(|row| row.reflected))),
        ])?)
    }
}

/// Hands the rows on `port` to `visit`, a part at a time, and counts them.
fn visit_rows(
    context: &Context,
    port: &str,
    mut visit: impl FnMut(Vec<Tagged>) -> Result<(), StageError>,
) -> Result<usize, StageError> {
    let mut visit_all = || {
        let (reader, mut done) = (TableReader::open(context.input(port)?)?, 0);
        for part in reader.parts()? {
            context.advance(done as u64, reader.rows() as u64)?;
            let part = part?;
            visit(Tagged::read(&part)?)?;
            done += part.rows();
        }
        Ok(done)
    };
    visit_all().map_err(|error: StageError| error.at(format!("port `{port}`")))
}
