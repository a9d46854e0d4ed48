//! Tables for a paper, as LaTeX, Markdown or CSV. Users' text stays text in each, and no number
//! loses its basis on the way.

mod table;
mod tex;

use std::collections::BTreeSet;

use arbiter_artifacts::summary::Basis;
use arbiter_artifacts::{Digest, printable, shortened};
use arbiter_tables::spreadsheet_line;
pub use table::{Cell, Table, results};

/// LaTeX does not break a table, and about this many rows fill a page.
const ROWS_A_PAGE: usize = 40;
/// TeX cannot measure a much longer line.
const LONGEST_IN_TEX: usize = 1000;

/// The mark of a number with this basis, and what that means.
fn mark(basis: Basis) -> (&'static str, &'static str) {
    match basis {
        Basis::Recomputed => ("", "an audit computes them again"),
        Basis::Exposed => ("†", "the scored rows' answers could reach the predictions"),
        Basis::Asserted => ("‡", "stated by a command or an input, and not recomputable"),
        Basis::Recorded => ("§", "taken from the record, and not recomputed"),
    }
}

impl Table {
    /// The plan's note, and a sentence for each basis that occurs.
    fn remarks(&self) -> Vec<String> {
        let bases = BTreeSet::from_iter(self.rows.iter().flatten().filter_map(|cell| cell.basis));
        let legend = bases.into_iter().map(|basis| match mark(basis) {
            ("", meaning) => format!("Unmarked numbers are {basis}: {meaning}."),
            (sign, meaning) => format!("{sign} {basis}: {meaning}."),
        });
        let note = Some(self.note.trim().to_owned()).filter(|note| !note.is_empty());
        note.into_iter().chain(legend).collect()
    }

    /// A `table` environment, or one for each page. It needs no package, and has the rules of
    /// `booktabs` if that is loaded.
    pub fn latex(&self, run: Digest) -> String {
        let escape = |text: &str| tex::escape(&shortened(text, LONGEST_IN_TEX));
        let line = |cells: Vec<String>| format!("    {} \\\\\n", cells.join(" & "));
        let cell = |cell: &Cell| match cell.basis.map(mark) {
            None | Some(("", _)) => escape(&cell.text),
            Some((sign, _)) => {
                format!("{}\\textsuperscript{{{}}}", escape(&cell.text), escape(sign))
            }
        };
        let sides = (0..self.columns.len()).map(|it| if self.is_numeric(it) { 'r' } else { 'l' });
        let sides = if self.columns.is_empty() { "l".to_owned() } else { sides.collect() };
        let label = self.label.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let heading = line(self.columns.iter().map(|it| escape(it)).collect());
        let remarks = Vec::from_iter(self.remarks().iter().map(|it| escape(it))).join("\n  ");
        let mut pages = Vec::from_iter(self.rows.chunks(ROWS_A_PAGE));
        pages.resize(pages.len().max(1), &[]);
        let page = |(number, rows): (usize, &[Vec<Cell>])| {
            let mut text = format!("% From Arbiter run {run}\n\\begin{{table}}\n  \\centering\n");
            for rule in ["toprule", "midrule", "bottomrule"] {
                text += &format!("  \\providecommand{{\\{rule}}}{{\\hline}}\n");
            }
            text += &match number {
                0 => format!("  \\caption{{{}}}\n  \\label{{tab:{label}}}\n", escape(&self.title)),
                _ => format!("  \\caption{{{} (continued)}}\n", escape(&self.title)),
            };
            text += &format!(
                "  \\begin{{tabular}}{{{sides}}}\n    \\toprule\n{heading}    \\midrule\n"
            );
            text.extend(rows.iter().map(|row| line(row.iter().map(cell).collect())));
            text += "    \\bottomrule\n  \\end{tabular}\n";
            if !remarks.is_empty() {
                text += &format!("  \\par\\smallskip\\footnotesize\n  {remarks}\n");
            }
            text + "\\end{table}\n"
        };
        Vec::from_iter(pages.into_iter().enumerate().map(page)).join("\\clearpage\n")
    }

    /// A title, a table as GitHub and Pandoc read it, and the remarks.
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let cell = |cell: &Cell| markdown(&cell.text) + cell.basis.map_or("", |it| mark(it).0);
        let side = |column| if self.is_numeric(column) { "--:" } else { "---" }.to_owned();
        let mut text = format!("**{}**\n\n", markdown(&self.title));
        text += &line(self.columns.iter().map(|it| markdown(it)).collect());
        text += &line((0..self.columns.len()).map(side).collect());
        text.extend(self.rows.iter().map(|row| line(row.iter().map(cell).collect())));
        text.extend(self.remarks().iter().map(|remark| format!("\n*{}*\n", markdown(remark))));
        text
    }

    /// CSV for a spreadsheet. A column whose numbers have bases is followed by one that gives them.
    pub fn csv(&self) -> String {
        let has_bases = Vec::from_iter((0..self.columns.len()).map(|it| self.has_bases(it)));
        let line = |cells: Vec<(&str, String)>| {
            let mut line = Vec::new();
            for ((text, basis), has_bases) in cells.into_iter().zip(&has_bases) {
                line.push(Vec::from_iter(text.split('\n').map(printable)).join("\n"));
                if *has_bases {
                    line.push(basis);
                }
            }
            spreadsheet_line(line)
        };
        let heading = |name: &String| format!("{} (basis)", printable(name));
        let mut text = line(self.columns.iter().map(|name| (&**name, heading(name))).collect());
        for row in &self.rows {
            let basis = |cell: &Cell| cell.basis.map(|it| it.to_string()).unwrap_or_default();
            text += &line(row.iter().map(|cell| (&*cell.text, basis(cell))).collect());
        }
        text
    }
}

/// One line in which nothing is markup, a formula or a link.
fn markdown(text: &str) -> String {
    let (text, mut line) = (printable(text.replace(['\n', '\r', '\t'], " ").trim()), String::new());
    for (at, character) in text.char_indices() {
        let may_link = character == '.' && line.ends_with("www")
            || character == ':' && !text[at..].starts_with(": ");
        if may_link || "\\`*_[]<>|&~$^#@{}".contains(character) {
            line.push('\\');
        }
        line.push(character);
    }
    line
}
