//! One decision on what leaves the machine, whichever way it goes.

use serde_json::Value;

use crate::lab::Lab;

const PLAN: &str = "params: { seed: 1 }
inputs: { t: t.csv, notes: notes }
stages:
  data: { uses: table.read, in: { file: inputs.t } }
  split: { uses: table.split, in: { table: data.table }, with: { parts: { train: 0.5, test: 0.5 }, seed: '${seed}' } }
  text: { uses: table.csv, in: { table: data.table } }
  count: { in: { n: inputs.notes }, run: 'ls in/n | wc -l > out/n', out: [n] }";

fn lab() -> Lab {
    let lab = Lab::with_plan(PLAN);
    lab.write(
        "t.csv",
        &("id,x\n".to_owned()
            + String::from_iter((1..=20).map(|it| format!("p{it},{it}\n"))).as_str()),
    );
    lab.write("notes/ada-lovelace.txt", "a note");
    lab.run();
    lab
}

fn withheld(lab: &Lab, arguments: &str) -> Vec<String> {
    let said = lab.call(&format!("export --json {arguments}")).expect(0).json();
    serde_json::from_value(said["withheld"].clone()).unwrap()
}

#[test]
fn a_place_remembers_what_was_withheld_from_it() {
    for (out, run_out) in [
        ("export --out p", "--out p"),
        ("export --out p.zip", "--out p.zip"),
        ("push --remote p", "--push --remote p"),
    ] {
        let lab = lab();
        let withhold = "--withhold t --derived withhold";
        lab.call(&format!("{out} {withhold}")).expect(0).saying("publishing run");
        let place = out.rsplit(' ').next().unwrap();
        let before = lab.files(place);
        lab.call(out).expect(2).saying("withheld from that place before").saying("inputs/t");
        lab.call(&format!("{out} --withhold t --derived keep"))
            .expect(2)
            .saying("outputs/data/table");
        // Nor does another run, with other bytes under that name, get through.
        lab.edit("t.csv", "p1,", "q1,");
        lab.call(&format!("run plan.yaml --overwrite {run_out}")).expect(2).saying("inputs/t");
        assert!(lab.files(place) == before);
        lab.call(&format!("run plan.yaml {run_out} {withhold}")).expect(0);
        lab.call(&format!("{out} --keep t --keep outputs --keep summary.json --keep report.html"))
            .expect(0);
        lab.call(out).expect(0).saying("nothing withheld");
    }
}

#[test]
fn withholding_follows_the_data_upstream() {
    let lab = lab();
    let refused = lab.call("export --out a --withhold split.test").expect(2);
    refused.saying("inputs/t").saying("outputs/data/table.parquet").saying("outputs/text/file");
    let sources = [
        "inputs/t",
        "outputs/data/table.parquet",
        "outputs/split/test.parquet",
        "outputs/text/file",
    ];
    assert_eq!(withheld(&lab, "--out b --withhold split.test --derived keep"), sources);
    let all = withheld(&lab, "--out c --withhold split.test --derived withhold");
    assert!(sources.iter().all(|name| all.iter().any(|it| it == name)));
    assert!(
        all.contains(&"outputs/split/train.parquet".into())
            && lab.path("c/outputs/count/n").exists()
    );
    // What is public needs no decision, and nor does anything behind it.
    let public = "--out d --withhold split.test --keep data --keep split";
    assert_eq!(withheld(&lab, public), ["outputs/split/test.parquet"]);
}

#[test]
fn the_user_decides_about_the_names_in_a_withheld_folder() {
    let lab = lab();
    let export = "export --out p --withhold notes --derived withhold";
    lab.call(export).expect(2).saying("inputs/notes").saying("--keep-names");
    assert!(!lab.path("p").exists());
    lab.call(&format!("{export} --keep-names"))
        .expect(0)
        .saying("the names of the withheld files in");
}

#[test]
fn a_push_without_inputs_sends_no_copy_of_them() {
    let lab = lab();
    lab.call("push --remote c --without-inputs").expect(2).saying("outputs/text/file");
    assert!(!lab.path("c").exists());
    lab.call("push --remote c --without-inputs --derived keep")
        .expect(0)
        .saying("cannot be pulled");
    let input = lab.read("t.csv").into_bytes();
    assert!(lab.files("c").values().all(|bytes| *bytes != input));
    assert_eq!(lab.run_with(&["--store", "new", "--remote", "c"]).executed(), ["text"]);
}

#[test]
fn a_secret_in_an_output_stays_here_even_once_its_value_is_forgotten() {
    for write in [
        "echo $TOKEN > out/o",
        "echo $TOKEN | gzip > out/o",
        "mkdir out/o; touch out/o/$TOKEN",
        "printf user:$TOKEN | base64 > out/o",
    ] {
        let lab = Lab::with_plan(&format!(
            "stages: {{ a: {{ secrets: [TOKEN], out: [o], run: '{write}' }} }}"
        ));
        let secret = [("TOKEN", "made-up-value")];
        lab.call_with("run plan.yaml --out p", &secret)
            .expect(2)
            .saying("holds the secret `TOKEN`");
        lab.call("gc").expect(0);
        for way_out in ["export --out p", "push --remote p", "report --out p"] {
            lab.call(way_out).expect(2).saying("holds the secret `TOKEN`");
        }
        // A store from before such notes, while the variable is set.
        std::fs::remove_dir_all(lab.path(".arbiter/v1/secrets")).unwrap();
        lab.call_with("export --out p", &secret).expect(2).saying("holds the secret `TOKEN`");
        assert!(!lab.path("p").exists());
    }
}

#[test]
fn a_credential_that_is_an_input_by_itself_is_read_and_not_published() {
    let lab = Lab::with_plan(
        "inputs: { login: .env }\nstages: { a: { in: { e: inputs.login }, run: 'wc -l < in/e > out/o', out: [o] } }",
    );
    lab.write(".env", "TOKEN=made-up\n");
    lab.call("run plan.yaml --out p").expect(2).saying("inputs/login holds a credential");
    assert_eq!(
        withheld(&lab, "--out q --withhold login --keep a --derived withhold"),
        ["inputs/login", "report.html", "summary.json"]
    );
}

#[test]
fn env_is_named_on_the_way_out_and_takes_no_credential() {
    let lab = Lab::with_plan("stages: { a: { env: [MODE], run: 'true' } }");
    lab.call("run plan.yaml --out p").expect(0).saying("a digest of the variable `MODE`");
    lab.edit("plan.yaml", "MODE", "DB_PIN");
    lab.call("check plan.yaml").expect(2).saying("`DB_PIN` sounds like a credential");
}

#[test]
fn an_input_folder_is_read_without_credentials_and_litter() {
    let lab = Lab::with_plan(
        "inputs: { src: src }\nstages: { a: { in: { s: inputs.src }, run: 'ls -A in/s > out/o', out: [o] } }",
    );
    lab.write("src/.gitignore", "data.csv\n");
    lab.write("src/data.csv", "x\n");
    lab.write("src/.env", "TOKEN=made-up\n");
    let id = lab.run().saying("without credentials and tools' own files: .env;").id();
    assert_eq!(lab.output("a.o"), ".gitignore\ndata.csv\n");
    for litter in [".ipynb_checkpoints/n.ipynb", "py/pyvenv.cfg", ".arbiter-partial-abc/bundle/x"] {
        lab.write(&format!("src/{litter}"), "");
    }
    std::os::unix::fs::symlink("/usr/bin/python3", lab.path("src/py/python")).unwrap();
    assert_eq!(lab.run().saying(".env, .ipynb_checkpoints, py;").id(), id);
}

#[test]
fn each_line_of_a_secret_is_blanked_while_the_command_still_runs() {
    let lab = Lab::with_plan(
        r#"stages: { a: { secrets: [LAB, KEY], run: 'echo "$KEY" | tail -n 2 >/dev/stderr; until test -e "$LAB/go"; do sleep 0.01; done; exit 1' } }"#,
    );
    let mut command = lab.command(&["run", "plan.yaml"]);
    let run = crate::lab::Running::of(command.env("KEY", "plum-head\nplum-tail\n"));
    let log = || {
        let mut logs = lab.path(".arbiter/v1/logs").read_dir().into_iter().flatten().flatten();
        logs.find_map(|it| std::fs::read_to_string(it.path()).ok())
    };
    crate::lab::wait_until("the live log", || log().is_some_and(|log| log.ends_with("\n\n")));
    assert_eq!(log().unwrap(), "***\n\n");
    lab.write("go", "");
    assert!(!run.finish().expect(1).saying("| ***").stderr.contains("plum"));
}

#[test]
fn a_formula_is_text_for_people_and_itself_for_a_command() {
    let lab = Lab::with_plan(
        "inputs: { t: t.csv }
stages:
  sheet: { uses: table.csv, in: { table: inputs.t } }
  plain: { uses: table.csv, in: { table: inputs.t } }
  copy: { in: { t: plain.file }, run: cp in/t out/t, out: [t] }",
    );
    let text = "id,@note,x\na,=1+1,-2\nb,-3,4\n";
    lab.write("t.csv", text);
    lab.run();
    assert_eq!(lab.output("sheet.file"), "id,'@note,x\na,'=1+1,-2\nb,-3,4\n");
    assert_eq!(lab.output("copy.t"), text);
    lab.call("audit").expect(0);
}

#[test]
fn a_report_holds_no_script_and_nothing_withheld() {
    let lab = Lab::with_plan(
        r#"stages: { a: { out: [f.svg], run: 'echo "<svg><script>go()</script></svg>" > out/f.svg' } }"#,
    );
    lab.call("run plan.yaml --out whole").expect(0);
    lab.call("report whole --out r").expect(0);
    assert!(!lab.read("r/outputs/a/f.svg").contains("<script"));
    // An auditor has put their copy of the withheld figure in its place.
    lab.call("export --out public --withhold a --derived withhold").expect(0);
    lab.write("public/outputs/a/f.svg", &lab.read("whole/outputs/a/f.svg"));
    lab.call("report public --out s").expect(3).saying("without outputs/a/f.svg");
    assert_eq!(Vec::from_iter(lab.files("s").into_keys()), ["s/report.html", "s/summary.json"]);
    assert!(!lab.read("s/report.html").contains("base64"));
}

#[test]
fn a_published_receipt_has_the_listed_fields_alone() {
    let lab = lab();
    lab.call("run plan.yaml --set seed=2 --out p").expect(0);
    let receipt: Value = serde_json::from_str(&lab.read("p/receipt.json")).unwrap();
    let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(keys(&receipt), "format run arbiter started seconds system device jobs nodes");
    assert_eq!(keys(&receipt["nodes"][1]), "name status seconds");
}

#[test]
fn a_run_that_lacks_a_withheld_file_does_not_make_its_place_forget() {
    for out in ["p", "p.zip"] {
        let lab = lab();
        lab.run_with(&["--out", out, "--withhold", "t", "--derived", "keep"]);
        for _ in 0..2 {
            lab.run_with(&["count", "--out", out]);
        }
        lab.call(&format!("audit {out}")).expect(0);
        lab.call(&format!("run plan.yaml --out {out}")).expect(2).saying("inputs/t");
    }
}

#[test]
fn the_pages_do_not_repeat_what_is_withheld() {
    let lab = Lab::with_plan(
        r#"stages: { a: { out: [f.svg, metrics.json], run: 'echo "<svg/>" > out/f.svg; echo "{\"n\": 7}" > out/metrics.json' } }"#,
    );
    lab.run();
    let without =
        |name| withheld(&lab, &format!("--out {name} --withhold a.{name} --derived keep"));
    assert_eq!(without("f.svg"), ["outputs/a/f.svg", "report.html"]);
    assert_eq!(without("metrics.json"), ["outputs/a/metrics.json", "report.html", "summary.json"]);
}

#[test]
fn a_secret_in_an_input_stays_here_even_once_its_value_is_forgotten() {
    const PLAN: &str = "inputs: { c: conf.py }\nstages: { a: { in: { c: inputs.c }, secrets: [TOKEN], run: 'true' } }";
    for was_stored in [false, true] {
        let lab = Lab::with_plan(&PLAN.replace("TOKEN", ""));
        lab.write("conf.py", "token = 'made-up-value'");
        if was_stored {
            lab.run();
        }
        lab.write("plan.yaml", PLAN);
        lab.call_with("run plan.yaml", &[("TOKEN", "made-up-value")]).expect(0);
        lab.call("export --out p").expect(2).saying("inputs/c holds the secret `TOKEN`");
    }
}

#[test]
fn copies_of_credentials_and_tools_tokens_are_left_out_of_a_folder() {
    let lab = Lab::with_plan(
        "inputs: { src: src }\nstages: { a: { in: { s: inputs.src }, run: 'find in/s -type f | sort > out/o', out: [o] } }",
    );
    let private = [
        ".env~",
        "#.env#",
        ".env-prod",
        ".netrc.bak",
        ".config/gh/hosts.yml",
        ".dvc/config.local",
        ".zsh_history",
    ];
    for name in private.into_iter().chain([".env_example", "data/token"]) {
        lab.write(&format!("src/{name}"), "x");
    }
    lab.run();
    assert_eq!(lab.output("a.o"), "in/s/.env_example\nin/s/data/token\n");
}

#[test]
fn a_run_that_was_pulled_without_its_inputs_has_them_withheld() {
    let lab = lab();
    lab.call("push --remote c --withhold notes --derived keep").expect(0);
    lab.call("pull --remote c --store other").expect(0);
    assert_eq!(withheld(&lab, "--store other --out p"), ["inputs/notes/ada-lovelace.txt"]);
    lab.call("audit p").expect(3);
}

#[test]
fn a_secret_is_blanked_in_the_log_of_a_stage_that_was_not_given_it() {
    let lab = Lab::with_plan(
        "stages:
  a: { secrets: [TOKEN], run: echo token $TOKEN > out/o, out: [o] }
  b: { in: { o: a.o }, run: cat in/o }",
    );
    lab.call_with("run plan.yaml", &[("TOKEN", "made-up-value")]).expect(0);
    assert_eq!(lab.call("show b --log").expect(0).stdout, "token ***\n");
}

#[test]
fn a_cache_gets_no_path_that_a_command_read_unless_the_plan_names_it() {
    let outside = tempfile::TempDir::with_prefix("private-place").unwrap();
    let file = outside.path().join("rows").display().to_string();
    std::fs::write(&file, "rows").unwrap();
    for (path, is_shared) in [("$(cat in/place)", false), (&*file, true)] {
        let lab = Lab::with_plan(&format!(
            "inputs: {{ place: place }}
stages: {{ a: {{ in: {{ place: inputs.place }}, run: cat {path} > out/o, out: [o] }} }}"
        ));
        lab.write("place", &file);
        lab.run();
        let said = lab.call("push --remote c --without-inputs --derived keep").expect(0);
        assert_eq!(said.stderr.contains("will not serve"), !is_shared);
        let holds = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("private-place");
        assert_eq!(lab.files("c").values().any(holds), is_shared);
        assert_eq!(
            lab.run_with(&["--store", "new", "--remote", "c"]).executed().is_empty(),
            is_shared
        );
    }
}

#[test]
fn a_credential_in_a_param_or_a_config_file_is_not_published() {
    let lab = Lab::with_plan(
        "params: { api_token: none, join_key: patient_id }
inputs: { config: config.yaml }
stages: { a: { in: { c: inputs.config }, with: { t: '${api_token}', k: '${join_key}' }, run: 'true' } }",
    );
    lab.write("config.yaml", "api_key: ${API_KEY}\n");
    lab.call("run plan.yaml --out plain").expect(0);
    lab.call("run plan.yaml --set api_token=made-up-token").expect(0);
    for way_out in ["export --out p", "push --remote p", "report --out p"] {
        lab.call(way_out).expect(2).saying("manifest.json holds a credential in `api_token`");
    }
    lab.call("export --out p --keep manifest.json").expect(0);
    lab.write("config.yaml", "api_key: made-up-value-0123456789\n");
    lab.call("run plan.yaml --out q").expect(2).saying("inputs/config holds a credential");
}

#[test]
fn a_credential_in_the_plan_is_not_published_though_the_run_overrode_it() {
    let lab = Lab::with_plan(
        "params: { api_token: made-up-value-0123456789 }
stages: { a: { with: { t: '${api_token}' }, run: 'true' } }",
    );
    let run = "run plan.yaml --set api_token=none --out p";
    lab.call(run).expect(2).saying("plan.yaml holds a credential");
    assert!(!lab.path("p").exists());
    lab.call("export --out p --keep plan.yaml").expect(0);
}

#[test]
fn an_export_to_a_new_path_does_not_forget_what_was_withheld() {
    let lab = lab();
    lab.call("export --out own.zip").expect(0);
    lab.call("export --out public.zip --withhold t --derived withhold").expect(0);
    lab.edit("t.csv", "p1,", "q1,");
    lab.run();
    lab.call("gc --keep-last 2").expect(0);
    for out in ["export --out public-v2.zip", "run plan.yaml --out public-v2.zip"] {
        lab.call(out).expect(2).saying("withheld from an earlier bundle").saying("inputs/t");
    }
    // A bundle that has the file may go on having it, and keeping it once makes nobody forget.
    lab.call("export --out own.zip").expect(0);
    lab.call("export --out full.zip --keep t").expect(0);
    lab.call("export --out public-v2.zip").expect(2);
    assert!(!lab.path("public-v2.zip").exists());
}

#[test]
fn pushes_at_the_same_moment_forget_nothing_that_another_withholds() {
    let lab = Lab::with_plan(
        "inputs: { t: t }\nstages: { a: { in: { t: inputs.t }, run: 'wc -c < in/t > out/o', out: [o] } }",
    );
    let push = |at: usize| format!("push --store s{at} --remote cache");
    for at in 0..8 {
        lab.write("t", &format!("private {at}"));
        lab.write(&format!("p{at}.yaml"), &format!("name: p{at}\n{}", lab.read("plan.yaml")));
        lab.call(&format!("run p{at}.yaml --store s{at}")).expect(0);
    }
    std::thread::scope(|scope| {
        for at in 0..8 {
            let (lab, push) = (&lab, push(at));
            scope.spawn(move || lab.call(&format!("{push} --withhold t --derived keep")).expect(0));
        }
    });
    for at in 0..8 {
        lab.call(&push(at)).expect(2).saying("withheld from that place before");
    }
}

#[test]
fn many_withheld_files_are_listed_by_stage() {
    let lab = Lab::with_plan(
        "inputs: { data: t }
stages:
  data: { in: { t: inputs.data }, run: cp in/t out/t, out: [t] }
  fit: { matrix: { a: [1, 2, 3, 4], b: [1, 2, 3, 4] }, in: { t: data.t }, with: { n: '${a}${b}' }, run: echo $n > out/o, out: [o] }",
    );
    lab.write("t", "private");
    lab.run();
    lab.call("export --out p --withhold data").expect(2).saying("outputs/fit (16)");
    let said = lab.call("export --out p --withhold data --derived withhold").expect(0);
    said.saying("withheld  inputs/data, outputs/data/t, outputs/fit (16)")
        .saying("`data` withholds both the input and the stage");
    let audited = lab.call("audit p").expect(3).saying("outputs/fit (16)");
    assert_eq!(audited.stdout.matches("not checked: ").count(), 1);
}
