//! The plans of this folder, embedded so that an installed `arbiter init` can write them.

/// A plan, and the files that it reads.
#[non_exhaustive]
pub struct Example {
    /// What `arbiter init` calls it.
    pub name: &'static str,
    /// What it does and what it needs, in one line.
    pub summary: &'static str,
    /// Each file's name and text. The first is `plan.yaml`.
    pub files: &'static [(&'static str, &'static str)],
}

macro_rules! single {
    ($name:literal, $summary:literal) => {
        Example {
            name: $name,
            summary: $summary,
            files: &[("plan.yaml", include_str!(concat!($name, ".yaml")))],
        }
    };
}

macro_rules! folder {
    ($name:literal, $summary:literal, $($file:literal),+) => {
        Example {
            name: $name,
            summary: $summary,
            files: &[$(($file, include_str!(concat!($name, "/", $file)))),+],
        }
    };
}

/// The shipped plans for any table.
pub const GENERAL: &[Example] = &[
    folder!(
        "tabular",
        "A linear model against a network, on a table; needs nothing",
        "plan.yaml",
        "synthetic.csv"
    ),
    folder!(
        "own-model",
        "A Python script as the trainer; needs python3",
        "plan.yaml",
        "train.py",
        "make_data.py",
        "synthetic.csv"
    ),
    folder!(
        "scikit-learn",
        "Two models over three seeds; needs python3 with scikit-learn",
        "plan.yaml",
        "load.py",
        "train.py"
    ),
    folder!(
        "cross-validation",
        "Folds, selection, a refit and a paired test, for a paper; needs python3",
        "plan.yaml",
        "train.py",
        "synthetic.csv"
    ),
    folder!(
        "retrieval",
        "Sentence embeddings against BM25; needs onnxruntime and tokenizers, downloads 23 MB",
        "plan.yaml",
        "rank.py",
        "documents.tsv",
        "queries.tsv",
        "relevance.qrels"
    ),
    folder!(
        "resume",
        "A script that resumes from its checkpoint; needs python3",
        "plan.yaml",
        "train.py"
    ),
];

/// The shipped chess studies.
pub const CHESS: &[Example] = &[
    single!("students", "Nine small chess models and a verdict, in seconds; needs nothing"),
    single!("students-plus", "A better chess student, and its games; needs Stockfish"),
    single!("puzzle-moves", "Students that solve puzzles; downloads the Lichess puzzles"),
    single!("themes", "A classifier of puzzles' themes; downloads the Lichess puzzles"),
    single!("themes-published", "The same as published; at full size it needs GPUs"),
    single!("diffusion", "A generator of chess positions; downloads the Lichess puzzles"),
    single!("diffusion-published", "The same as published; at full size it needs a GPU"),
];
