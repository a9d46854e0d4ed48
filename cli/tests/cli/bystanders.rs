//! Random commands, aimed at random paths and interrupted at random, change no byte of the user's.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use arbiter_stage::Stream;
use rustix::process::Signal;

use crate::faults::Faults;
use crate::lab::Lab;

const PLAN: &str = "params: { n: 1 }
inputs: { data: data.csv }
stages:
  fit: { in: { d: inputs.data }, with: { n: '${n}' }, run: 'echo $n > out/model; test $n != 3', out: [model] }";

const MODEL: &str = "inputs: { rows: rows.csv }
stages:
  net: { uses: model.mlp, in: { table: inputs.rows }, with: { target: y, task: regression, hidden: [] } }
  fit: { uses: train, in: { model: net.checkpoint, data: inputs.rows }, with: { steps: 1 } }";

/// `@` stands for a path.
const COMMANDS: [&str; 23] = [
    "run plan.yaml --out @",
    "run plan.yaml --set n=2 --force --out @",
    "run plan.yaml --set n=3 --store @",
    "run plan.yaml --store @ --out @",
    "run plan.yaml --push --remote @",
    "run plan.yaml --tensorboard @",
    "export --out @",
    "export @ --out @",
    "export --withhold data --derived withhold --out @",
    "report --out @",
    "audit --junit @",
    "audit --junit @ @",
    "freeze plan.yaml --lock @",
    "freeze plan.yaml --force --lock @",
    "gc --keep-last 0 --unfinished --store @",
    "gc --keep-last 1",
    "store check --repair --store @",
    "push --force --remote @",
    "pull --remote @ --store @",
    "init --dir @",
    "predict model --table data.csv --out @",
    "play random random --plies 1 --out @",
    "replay games.pgn --out @",
];

/// A user's files, bundles of runs that no store holds, and folders that look like stores.
fn crowded() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write("data.csv", "x\n1\n");
    lab.write("games.pgn", "1. e4 *\n");
    for (n, out) in [(7, "study"), (8, "study.zip"), (9, "results/old.tar.gz")] {
        lab.call(&format!("run plan.yaml --set n={n} --store gone --out {out}")).expect(0);
    }
    lab.write("model.yaml", MODEL);
    lab.write("rows.csv", "x,y\n1,2\n2,4\n");
    lab.call("run model.yaml --store gone --out model").expect(0);
    std::fs::remove_dir_all(lab.path("gone")).unwrap();
    let hex = "0123456789abcdef".repeat(4);
    for name in [
        "paper.tex",
        "photos.zip",
        "uv.lock",
        "results/junit.xml",
        "study/.git/HEAD",
        "site/manifest.json",
        "site/report.html",
        "work/v1/runs/exp1/model.pt",
        "work/v1/tmp/a",
        "work/v1/latest",
        &format!("blobs/v1/objects/{hex}"),
        &format!("blobs/v1/runs/{hex}/plan.yaml"),
        "blobs/v1/cache",
        // A store once, whose owner has put it to other uses.
        "reused/v1/runs/exp2/model.pt",
        "reused/v1/logs/train.log",
        "reused/v1/tmp/a/b",
        "reused/v1/records/2026.csv",
        ".arbiter-partial-mine/x",
    ] {
        lab.write(name, &format!("the only copy of {name}"));
    }
    lab.write("reused/v1/tmp/a.lock", "");
    lab.write("reused/v1/lock", "");
    lab.write("reused/v1/.gitignore", "*\n");
    std::os::unix::fs::symlink("study.zip", lab.path("link.zip")).unwrap();
    lab
}

#[test]
fn no_sequence_of_commands_changes_a_byte_without_overwrite() {
    let (faults, original) = (Faults::build(), crowded());
    let mut before = original.files("");
    // An empty file has no bytes to lose.
    before.retain(|_, bytes| !bytes.is_empty());
    let files = Vec::from_iter(before.keys().map(String::as_str));
    let tops =
        ["", "new", "new.zip", "link.zip", "study", "study.zip", "work", "blobs", "reused", "site"];
    let (mut succeeded, mut refused, mut killed) = (0, 0, 0);
    for sequence in 0..20 {
        let (lab, mut random) = (Lab::empty(), Stream::new(14, "bystanders", sequence));
        lab.copy(&original.path("."), ".");
        let mut below = |count: usize| (random.uniform() * count as f64) as usize;
        let mut history = vec!["run plan.yaml".to_owned()];
        lab.run();
        for _ in 0..25 {
            let mut line = COMMANDS[below(COMMANDS.len())].to_owned();
            while line.contains('@') {
                let file = files[below(files.len())];
                let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
                let path =
                    [file, folder, tops[below(tops.len())], tops[below(tops.len())]][below(4)];
                line = line.replacen('@', &format!("./{path}"), 1);
            }
            let arguments = Vec::from_iter(line.split(' '));
            let said = match below(4) {
                0 => faults.strike(
                    &lab,
                    &arguments,
                    [Signal::INT, Signal::KILL][below(2)],
                    1 + below(25),
                ),
                _ => lab.arbiter(&arguments),
            };
            assert!(!said.stderr.contains("internal error"), "{line}: {}", said.stderr);
            match said.code {
                Some(0) => succeeded += 1,
                Some(130) | None => killed += 1,
                Some(_) => refused += 1,
            }
            history.push(line);
            for (name, bytes) in &before {
                let now = std::fs::read(lab.path(name)).ok();
                assert!(now.as_ref() == Some(bytes), "{name} changed after {history:#?}");
            }
        }
    }
    assert!(succeeded > 50 && refused > 50 && killed > 10, "{succeeded} {refused} {killed}");
}
