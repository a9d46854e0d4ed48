//! Remote caches: in a folder, and behind a static HTTP server.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arbiter_artifacts::Digest;
use arbiter_store::{open_sealed, seal};
use serde_json::{Value, json};

use crate::lab::{Lab, NOTHING, Said, flip_a_byte};
use crate::server::{Request, Server, closed_address, cut, reply};

const CHAIN: &str = r#"
params: { word: end }
inputs: { seed: seed.txt }
stages:
  first:
    in: { seed: inputs.seed }
    run: mkdir out/all; sed s/seed/root/ in/seed > out/all/root
    out: [all/]
  middle:
    in: { all: first.all }
    run: sed s/root/stem/ in/all/root > out/stem
    out: [stem]
  last:
    in: { stem: middle.stem }
    with: { word: "${word}" }
    run: sed "s/stem/$word/" in/stem > out/leaf; echo '{"size":3}' > out/metrics.json
    out: [leaf, metrics.json]
"#;
const METRICS: &str = "{\"size\":3}\n";
const STEM: &str = "a stem\n";

/// A static server for a folder. `answer` is given the file that a request names.
pub fn serve(
    folder: PathBuf,
    answer: impl Fn(&Request, &[u8]) -> Vec<u8> + Send + 'static,
) -> Server {
    Server::start(move |request| {
        match fs::read(folder.join(request.path[1..].replace("%25", "%"))) {
            Ok(file) => answer(request, &file),
            Err(_) => reply(404, &[], b""),
        }
    })
}

fn newcomer() -> Lab {
    let lab = Lab::with_plan(CHAIN);
    lab.write("seed.txt", "a seed\n");
    lab
}

/// A lab that has pushed its run to its folder `cache`, that folder's path, and the run's id.
fn author() -> (Lab, String, String) {
    let lab = newcomer();
    let id = lab.run().id();
    lab.arbiter(&["push", "--remote", "cache"]).expect(0).saying("3 nodes, 6 objects");
    let cache = lab.path("cache").canonicalize().unwrap().to_str().unwrap().to_owned();
    (lab, cache, id)
}

fn object(text: &str) -> String {
    format!("v1/objects/{}", Digest::of(text.as_bytes()))
}

fn times_asked(server: &Server, text: &str) -> usize {
    server.requests().iter().filter(|request| request.path.ends_with(&object(text))).count()
}

#[test]
fn reading_through_runs_nothing_and_fetches_only_what_is_read() {
    let ((author, _, id), lab) = (author(), newcomer());
    let server = serve(author.path("cache"), |_, file| reply(200, &[], file));
    let remote = server.address("");
    let fetched = || ["a root\n", STEM, "a end\n", METRICS].map(|text| times_asked(&server, text));
    lab.arbiter(&["status", "plan.yaml", "--remote", &remote]).saying("all cached").saying(&remote);
    assert!(fetched() == [0; 4] && !lab.path(".arbiter").exists());

    let run = lab.run_with(&["--remote", &remote]);
    assert_eq!((run.id(), run.executed()), (id.clone(), vec![]));
    assert_eq!(fetched(), [0, 0, 0, 1]);
    lab.arbiter(&["store", "check"]).expect(0);
    let requests = server.requests().len();
    lab.run_with(&["--remote", &remote]);
    assert_eq!(server.requests().len(), requests);

    let run = lab.run_with(&["--remote", &remote, "--set", "word=twig"]);
    assert_eq!((run.executed(), fetched()), (vec!["last".to_owned()], [0, 1, 0, 1]));
    let receipt = lab.read(&format!(".arbiter/v1/runs/{}/receipt.json", run.id()));
    let receipt: Value = serde_json::from_str(&receipt).unwrap();
    assert_eq!(
        [0, 1, 2].map(|node| &receipt["nodes"][node]["remote"]),
        [&json!(remote), &json!(remote), &Value::Null]
    );

    lab.run_with(&["--remote", &remote, "--out", "bundle"]);
    assert_eq!(fetched(), [1; 4]);
    lab.arbiter(&["audit", "bundle", "--expect", &id]).expect(0);
    assert_eq!(lab.run().executed(), NOTHING);
}

#[test]
fn what_a_run_left_in_the_cache_is_fetched_when_a_command_reads_it() {
    let ((_author, cache, id), lab) = (author(), newcomer());
    lab.run_with(&["--remote", &cache]);
    lab.arbiter(&["gc", "--unfinished"]).expect(0);
    lab.arbiter(&["status", "plan.yaml"]).saying("its outputs were not fetched from");
    assert_eq!(lab.output("middle.stem"), STEM);
    assert!(!lab.object("a root\n").exists());
    fs::rename(&cache, lab.path("away")).unwrap();
    lab.arbiter(&["audit"]).expect(2).saying("arbiter pull RUN");
    fs::rename(lab.path("away"), &cache).unwrap();
    lab.arbiter(&["audit", "--expect", &id]).expect(0).saying("fetching the rest");
    assert_eq!(lab.run().executed(), NOTHING);
}

#[test]
fn half_an_object_or_wrong_bytes_never_enter_the_store_and_a_later_fetch_works() {
    type Spoil = fn(&[u8]) -> Vec<u8>;
    let breaks_off: Spoil = |file| cut(reply(200, &[], file), 3);
    let ends_early: Spoil = |file| reply(200, &[], &file[..3]);
    let same_length: Spoil = |file| reply(200, &[], &file.to_ascii_uppercase());
    let too_long: Spoil = |file| reply(200, &[], &file.repeat(2));
    let (author, _, id) = author();
    for spoil in [breaks_off, ends_early, same_length, too_long] {
        let is_spoilt = Arc::new(AtomicBool::new(true));
        let spoils = is_spoilt.clone();
        let server = serve(author.path("cache"), move |_, file| {
            if file == STEM.as_bytes() && spoils.load(Ordering::Relaxed) {
                spoil(file)
            } else {
                reply(200, &[], file)
            }
        });
        let (remote, puller, runner) = (server.address(""), newcomer(), newcomer());
        let once = |lab: &Lab, arguments: &[&str]| {
            let mut command = lab.command(&[arguments, &["--remote", &remote]].concat());
            Said::of(command.env("ARBITER_RETRIES", "0").output().unwrap())
        };
        once(&puller, &["pull"]).expect(1);
        assert!(!puller.object(STEM).exists() && !puller.object("A STEM\n").exists());
        puller.arbiter(&["store", "check"]).expect(0).saying("0 cached nodes and 0 runs");

        let run = once(&runner, &["run", "plan.yaml", "--json", "--out", "bundle"]).expect(0);
        assert!(run.id() == id && run.executed().contains(&"middle".to_owned()));
        runner.arbiter(&["audit", "bundle"]).expect(0);

        is_spoilt.store(false, Ordering::Relaxed);
        once(&puller, &["pull"]).expect(0);
        puller.arbiter(&["audit", "--expect", &id]).expect(0);
    }
}

#[test]
fn only_the_node_whose_bytes_are_lost_runs_again_and_a_forced_push_mends_the_cache() {
    let ((author, cache, _), lab) = (author(), newcomer());
    flip_a_byte(&author.path("cache").join(object(STEM)));
    let run = lab.run_with(&["--remote", &cache, "--set", "word=twig"]).saying("is damaged");
    assert_eq!(run.executed(), ["middle", "last"]);
    newcomer().arbiter(&["pull", "--remote", &cache]).expect(1).saying("push --force");
    author.arbiter(&["push", "--remote", &cache, "--force"]).expect(0);
    newcomer().arbiter(&["pull", "--remote", &cache]).expect(0);
}

#[test]
fn a_record_that_is_malformed_or_does_not_fit_its_node_counts_as_none() {
    let (author, cache, id) = author();
    let records =
        fs::read_dir(author.path("cache/v1/records")).unwrap().map(|it| it.unwrap().path());
    let read = |path: &PathBuf| open_sealed::<Value>(&fs::read(path).unwrap()).unwrap();
    let (path, record) = records
        .map(|path| (read(&path), path))
        .find_map(|(record, path)| {
            record["outputs"].get("stem").is_some().then_some((path, record))
        })
        .unwrap();
    let edited = |pointer: &str, value: Value| {
        let mut record = record.clone();
        *record.pointer_mut(pointer).unwrap() = value;
        seal(&record)
    };
    for bytes in [
        b"<html>".to_vec(),
        seal(&record)[..100].to_vec(),
        vec![b'['; 5 << 20],
        edited("/key", json!(id)),
        edited("/outputs", json!({})),
        edited("/outputs", json!({ "../other": record["outputs"]["stem"] })),
        edited("/outputs/stem/digest", json!("../../cache")),
        edited("/outputs/stem/form", json!("folder")),
        edited("/outputs/stem/size", json!(u64::MAX)),
    ] {
        fs::write(&path, bytes).unwrap();
        let run = newcomer().run_with(&["--remote", &cache]);
        assert_eq!((run.id(), run.executed()), (id.clone(), vec!["middle".to_owned()]));
    }
}

#[test]
fn a_push_that_fails_at_an_object_has_sent_no_record_and_no_damage() {
    let lab = newcomer();
    lab.run();
    flip_a_byte(&lab.object(STEM));
    lab.arbiter(&["push", "--remote", "cache"]).expect(1).saying("is damaged");
    for absent in [&object(STEM), "v1/records", "v1/runs", "v1/latest"] {
        assert!(!lab.path("cache").join(absent).exists(), "{absent}");
    }
}

#[test]
fn pulled_runs_are_whole_and_nothing_moves_twice() {
    let ((author, cache, first), lab) = (author(), newcomer());
    let second = author.run_with(&["--set", "word=twig", "--remote", &cache, "--push"]);
    let second = second.saying("1 node, 1 object (7 B)").id();
    author.arbiter(&["push", "--all", "--remote", &cache]).saying("2 runs").saying("no new nodes");
    let pull = |arguments: &[&str]| {
        let mut command = lab.command(&[&["pull", "--json"], arguments].concat());
        Said::of(command.env("ARBITER_REMOTE", &cache).output().unwrap())
    };
    assert_eq!(pull(&[&first[..8]]).expect(0).json()["objects"], 6);
    assert_eq!(
        pull(&[]).json(),
        json!({ "runs": [second], "nodes": 1, "objects": 1, "bytes": 7, "left_out": [] })
    );
    assert_eq!(pull(&["--all"]).json()["runs"], json!([first, second]));
    pull(&["nonsense"]).expect(2).saying("holds no run");
    fs::remove_dir_all(&cache).unwrap();
    lab.arbiter(&["audit", "--expect", &second]).expect(0);
    let run = lab.run();
    assert_eq!((run.executed(), &run.json()["nodes"][0]["remote"]), (vec![], &json!(cache)));
}

#[test]
fn a_run_whose_documents_are_not_its_own_is_not_pulled() {
    let (author, cache, id) = author();
    author.edit(&format!("cache/v1/runs/{id}/manifest.json"), "\"end\"", "\"odd\"");
    newcomer().arbiter(&["pull", "--remote", &cache]).expect(1).saying("manifest.json");
}

#[test]
fn inputs_can_stay_at_home() {
    let (lab, other) = (newcomer(), Lab::empty());
    lab.run();
    lab.arbiter(&["push", "--remote", "cache", "--without-inputs", "--derived", "keep"]).expect(0);
    assert!(!lab.path("cache").join(object("a seed\n")).exists());
    other
        .arbiter(&["pull", "--remote", lab.path("cache").to_str().unwrap()])
        .expect(0)
        .saying("inputs/seed");
    assert_eq!(other.output("middle.stem"), STEM);
}

#[test]
fn a_run_outlives_a_cache_that_is_down_and_a_wrong_call_stops_it_first() {
    let (remote, _held) = closed_address("/cache");
    let lab = newcomer();
    lab.start(&["--push"]).finish().expect(2).saying("no remote cache is named");
    lab.start(&["--push", "--remote", &remote]).finish().expect(2).saying("read over HTTP");
    lab.start(&["--remote", "unmounted/cache"]).finish().expect(2).saying("can be no cache");
    let run = lab.run_with(&["--remote", &remote]);
    assert_eq!(run.stderr.matches("going on without the remote cache").count(), 1);
    assert_eq!(run.executed().len(), 3);
    let first = newcomer().run_with(&["--remote", "new", "--push"]).saying("3 nodes, 6 objects");
    assert!(!first.stderr.contains("going on without"), "{}", first.stderr);
    lab.arbiter(&["pull", "--remote", "misspelt"]).expect(1).saying("there is no cache there");
}
