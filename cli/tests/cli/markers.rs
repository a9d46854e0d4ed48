//! Marked values are planted wherever something private can be, and sought in all that leaves.

use std::path::Path;

use arbiter_artifacts::table::Table;
use arbiter_bundle::Contents;
use base64::Engine;

use crate::lab::Lab;

const PLAN: &str = r#"params: { remark: plain }
inputs: { patients: patients.csv, src: src }
stages:
  data: { uses: table.read, in: { file: inputs.patients } }
  split: { uses: table.split, in: { table: data.table }, with: { parts: { train: 0.5, test: 0.5 } } }
  text: { uses: table.csv, in: { table: data.table } }
  peek: { in: { t: text.file }, run: 'tail -n 1 in/t > out/last', out: [last] }
  login: { secrets: [TOKEN], run: 'echo $TOKEN; printf "id,token\na,$TOKEN\n" > out/t.csv', out: [t.csv] }
  session: { uses: table.read, in: { file: login.t.csv } }
  public:
    in: { src: inputs.src }
    env: [SITE]
    with: { remark: "${remark}" }
    run: 'cat in/src/.env || true; echo "<svg><text>$(cat in/src/word)</text></svg>" > out/f.svg'
    out: [f.svg]"#;

const VARIABLES: [(&str, &str); 2] = [("TOKEN", "MARK-secret"), ("SITE", "MARK-env")];

/// The text of a file, of its cells if it is a table, and of the pictures in it if it is a page.
fn texts(path: &Path) -> String {
    let mut text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    if let Ok(table) = Table::read(path) {
        text.extend(table.names().iter().flat_map(|it| table.display(it).unwrap()).flatten());
    }
    let encoded = text.split("base64,").skip(1).filter_map(|rest| rest.split('"').next());
    let decoded = encoded.flat_map(|it| base64::prelude::BASE64_STANDARD.decode(it)).flatten();
    String::from_utf8_lossy(&Vec::from_iter(decoded)).into_owned() + text.as_str()
}

/// All names and text at or below `name`, with archives unpacked.
fn everything(lab: &Lab, name: &str) -> String {
    let each = |name: String| match Contents::open(&lab.path(&name)) {
        Ok(archive) => {
            archive.members().map(|(name, it)| texts(it.path().unwrap()) + name).collect()
        }
        Err(_) => texts(&lab.path(&name)) + name.as_str(),
    };
    lab.files(name).into_keys().map(each).collect()
}

#[test]
fn no_way_out_carries_a_marked_value() {
    let lab = Lab::with_plan(PLAN);
    let rows = (1..=20).map(|row| format!("p{row},MARK-patient-{row}\n"));
    lab.write("patients.csv", &format!("id,name\n{}", String::from_iter(rows)));
    lab.write("src/word", "harmless");
    lab.write("src/.env", "KEY=MARK-dotenv\n");
    let call = |line: &str| lab.call_with(line, &VARIABLES);
    // The run's nodes come through a cache, and one of them had another param before.
    let private = "--keep login --keep session";
    call(&format!("run plan.yaml --store first --remote MARK-cache --push {private}")).expect(0);
    call("run plan.yaml --remote MARK-cache --set remark=MARK-earlier").expect(0);
    call("run plan.yaml --remote MARK-cache --set remark=later").expect(0);
    let here = everything(&lab, ".arbiter");
    assert!(here.contains("MARK-cache") && here.contains("MARK-earlier"));

    let withhold = "--withhold split.test --withhold login --derived withhold";
    for (way, place) in [
        ("export --out", "a"),
        ("export --out", "a.zip"),
        ("export --out", "a.tar.gz"),
        ("export --out", "a.tar.zst"),
        ("export a.zip --out", "again"),
        ("run plan.yaml --set remark=last --out", "b"),
        ("run plan.yaml --set remark=last --push --remote", "c"),
        ("push --remote", "d"),
        ("report --keep summary.json --keep report.html --out", "e"),
    ] {
        if !way.contains("a.zip") {
            call(&format!("{way} {place}")).expect(2);
        }
        call(&format!("{way} {place} {withhold}")).expect(0);
        let all = everything(&lab, place);
        assert!(all.contains("harmless"), "{way} {place} published nothing");
        let folder = lab.path("").file_name().unwrap().to_str().unwrap().to_owned();
        for marked in ["MARK-", &folder, "\"host\""] {
            assert!(!all.contains(marked), "{way} {place} holds {marked}");
        }
    }
    // The search does find what a bundle holds.
    call(&format!("export --out whole.zip {private} --keep split.test")).expect(0);
    let all = everything(&lab, "whole.zip");
    assert!(all.contains("MARK-secret") && all.contains("MARK-patient-7"));
}

#[test]
fn a_replay_holds_its_own_game_alone() {
    let lab = Lab::with_plan(
        "stages: { match: { uses: arena.engines, with: { player: random, games: 2, plies: 4 } } }",
    );
    lab.write("club.pgn", "[White \"Shown\"]\n\n1. e4 *\n\n[White \"MARK-name\"]\n\n1. d4 *\n");
    lab.call("replay club.pgn --game 1 --out one.zip").expect(0);
    let all = everything(&lab, "one.zip");
    assert!(all.contains("Shown") && !all.contains("MARK-"));
    lab.run_with(&["--out", "study"]);
    lab.call("replay study --game 2 --out two").expect(0);
    assert_eq!(
        Table::read(&lab.path("two/inputs/games")).unwrap().get::<i64>("game").unwrap(),
        [2]
    );

    let before = lab.files("study");
    lab.call("play random random --plies 1 --out study").expect(2).saying("only copy");
    lab.call("play random random --clock 1h --out study").expect(2).saying("only copy");
    assert!(lab.files("study") == before);
    lab.call("export --out public --withhold match --derived withhold").expect(0);
    lab.copy(&lab.path("study/outputs"), "public");
    lab.call("replay public").expect(2).saying("is withheld, and would be published");
}
