//! What `arbiter show` prints of one output: a table's first rows, a checkpoint's header, a text's
//! first lines or a folder's listing.

use std::io::Read;
use std::path::Path;

use arbiter_artifacts::checkpoint::Checkpoint;
use arbiter_artifacts::manifest::Output;
use arbiter_artifacts::table::Table;
use arbiter_artifacts::{Entry, Listing, PortType, printable, shortened};
use arbiter_stage::StageError;
use arbiter_tables::{ReadOptions, Rows};
use serde_json::{Value, json};

use crate::print;

/// The most of a text file that is looked at.
const TEXT_BYTES: u64 = 16 << 20;

pub(super) struct Preview {
    pub text: String,
    pub json: Value,
}

pub(super) fn file(path: &Path, output: &Output, rows: usize) -> Result<Preview, StageError> {
    let name = output.file.trim_end_matches(".gz").trim_end_matches(".zst");
    match output.port_type {
        PortType::Checkpoint => checkpoint(path),
        // A command's file is a table only if it can be read as one.
        _ if [".parquet", ".csv", ".tsv", ".jsonl"].iter().any(|ending| name.ends_with(ending)) => {
            table(path, rows).or_else(|error| {
                if name.ends_with(".parquet") { Err(error) } else { text(path, output, rows) }
            })
        }
        _ => text(path, output, rows),
    }
}

fn table(path: &Path, most: usize) -> Result<Preview, StageError> {
    let parts = Rows::open(path, &ReadOptions::default())?;
    let (mut head, mut total) = (parts.empty().clone(), 0);
    for part in parts {
        let part = part?;
        let wanted = most.saturating_sub(total).min(part.rows());
        if wanted > 0 {
            head = head.concat(&[Table::from(part.batch().slice(0, wanted))])?;
        }
        total += part.rows();
    }
    let (mut rows, mut records) =
        (vec![Vec::new(); head.rows()], vec![serde_json::Map::new(); head.rows()]);
    for (name, array) in head.columns() {
        let is_text = array.data_type().is_string();
        for (row, cell) in head.display(name)?.into_iter().enumerate() {
            let typed = |cell: &str| {
                serde_json::from_str(cell).ok().filter(|_| !is_text).unwrap_or_else(|| json!(cell))
            };
            records[row].insert(name.to_owned(), cell.as_deref().map_or(Value::Null, typed));
            rows[row].push(shortened(&cell.unwrap_or_default(), 90));
        }
    }
    let text = format!(
        "{}\n\n{} of {}",
        print::table(&head.names(), &rows),
        head.rows(),
        print::count(total, "row")
    );
    Ok(Preview {
        text,
        json: json!({ "columns": head.names(), "total_rows": total, "rows": records }),
    })
}

fn checkpoint(path: &Path) -> Result<Preview, StageError> {
    let Checkpoint { header, tensors } = Checkpoint::read(path)?;
    let values: usize = tensors.values().map(|tensor| tensor.values.len()).sum();
    let facts = [
        ("architecture", shortened(&header.architecture.to_string(), 200)),
        ("vocabulary", shortened(&header.vocabulary.to_string(), 200)),
        ("lineage", header.lineage.to_string()),
        ("step", header.step.to_string()),
        ("values", values.to_string()),
    ];
    let facts = facts.map(|(label, fact)| vec![label.to_owned(), fact]);
    let shapes: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| vec![name.clone(), format!("{:?}", tensor.shape)])
        .collect();
    let text =
        format!("{}\n\n{}", print::rows(&facts), print::table(&["tensor", "shape"], &shapes));
    let shapes: serde_json::Map<_, _> =
        tensors.into_iter().map(|(name, tensor)| (name, json!(tensor.shape))).collect();
    Ok(Preview { text, json: json!({ "header": header, "values": values, "tensors": shapes }) })
}

fn text(path: &Path, output: &Output, most: usize) -> Result<Preview, StageError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(TEXT_BYTES).read_to_end(&mut bytes)?;
    let (size, digest) = (output.artifact.size, output.artifact.digest);
    if bytes.contains(&0) {
        let text = format!("{} that are not text; --raw writes them out", print::bytes(size));
        return Ok(Preview { text, json: json!({ "size": size, "digest": digest, "text": null }) });
    }
    let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').take(most).collect();
    let head = lines.concat();
    let whole = head.len() as u64 == size;
    let more = (!whole).then(|| format!("... ({} in all; --rows shows more)", print::bytes(size)));
    let text = lines.into_iter().map(text_line).chain(more).collect::<Vec<_>>().join("\n");
    Ok(Preview {
        text,
        json: json!({ "size": size, "digest": digest, "text": String::from_utf8_lossy(&head), "whole": whole }),
    })
}

pub(super) fn folder(listing: Option<&Listing>) -> Preview {
    let row = |(path, entry): (&String, &Entry)| match entry {
        Entry::File(file) => vec![path.clone(), print::bytes(file.size)],
        Entry::Folder => vec![format!("{path}/")],
        Entry::Link(target) => vec![path.clone(), format!("-> {target}")],
    };
    let rows: Vec<_> = listing.iter().flat_map(|listing| &listing.0).map(row).collect();
    Preview { text: print::rows(&rows), json: json!({ "listing": listing }) }
}

/// One line of a program's text, safe for a terminal, with its tabs kept.
pub(super) fn text_line(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    line.trim_end_matches(['\n', '\r']).split('\t').map(printable).collect::<Vec<_>>().join("\t")
}
