//! Nodes as jobs: what is submitted, and what a worker accepts.

use std::fs;

use arbiter_artifacts::Digest;

use crate::fake_slurm::Cluster;
use crate::lab::{Lab, NOTHING, Said};

pub const ONE: &str = "stages: { one: { run: echo 1 > out/o, out: [o] } }";

#[track_caller]
fn assert_asks(arguments: &[String], wanted: &[&str]) {
    let asked = ["--cpus", "--mem", "--gres", "--time", "--partition", "--qos"];
    let asked = arguments.iter().filter(|it| asked.iter().any(|start| it.starts_with(start)));
    assert_eq!(asked.collect::<Vec<_>>(), wanted);
}

#[test]
fn jobs_give_the_run_id_of_a_local_run_and_cheap_nodes_stay_here() {
    const PLAN: &str = r#"params: { word: "it's $(a) `word`" }
inputs: { rows: rows.csv }
stages:
  table: { uses: table.read, in: { file: inputs.rows } }
  large: { uses: table.csv, in: { table: table.table }, memory: 1G }
  count:
    matrix: { n: ["1; exit 9", "%j"] }
    in: { i: large.file }
    with: { word: "${word}" }
    run: mkdir out/d; echo "$n $word" | cat - in/i > out/d/o
    out: [d]
  here: { gather: { all: count.d }, run: echo done > out/o, out: [o], local: true }"#;
    let (cluster, lab) = (Cluster::with_plan(PLAN), Lab::with_plan(PLAN));
    [&*cluster, &lab].iter().for_each(|lab| lab.write("rows.csv", "id,x\n1,2\n"));
    let arguments = ["--store", "50% \"o'clock\" $HOME %j", "--set", "word=a\n#SBATCH b"];
    let said = cluster.submit(&[&arguments[..], &["--out", "bundle"]].concat()).expect(0);
    assert_eq!(said.id(), lab.run_with(&arguments).id());
    let is_job = |index: usize| said.json()["nodes"][index]["notes"]["job"].is_string();
    assert_eq!([0, 1, 2, 3, 4].map(is_job), [false, true, true, true, false]);
    cluster.arbiter(&["audit", "bundle"]).expect(0);
    assert_eq!(cluster.submit(&arguments).expect(0).executed(), NOTHING);
    assert_eq!(cluster.calls("sbatch").len(), 3);
    assert_eq!(fs::read_dir(cluster.path(arguments[1]).join("v1/jobs")).unwrap().count(), 0);
}

#[test]
fn resources_come_from_the_plan_and_the_profile_and_are_in_no_key() {
    let cluster = Cluster::with_plan(
        r#"stages:
  plain: { run: echo 1 }
  timed: { run: echo 2, timeout: 90s, partition: quick }
  large:
    run: echo $ARBITER_CORES $CUDA_VISIBLE_DEVICES > out/o
    out: [o]
    cores: 48
    memory: 1.5G
    gpus: a100:2
    time: 2h"#,
    );
    cluster.profile(
        "defaults: { memory: 500M, partition: main, cores: 8, options: [--qos=low] }
gpu: { partition: cards, memory: 9G }
stages: { large: { time: 1d, options: [--qos=long] } }
setup: export CUDA_VISIBLE_DEVICES=2,3",
    );
    cluster.submit(&[]).expect(0);
    let (one, memory, low) = ("--cpus-per-task=1", "--mem=500M", "--qos=low");
    assert_asks(&cluster.arguments("plain"), &[one, memory, "--partition=main", low]);
    assert_asks(&cluster.arguments("timed"), &[one, memory, "--time=7", "--partition=quick", low]);
    let large = ["--cpus-per-task=48", "--mem=1536M", "--gres=gpu:a100:2", "--time=1440"];
    let site = ["--partition=cards", low, "--qos=long"];
    assert_asks(&cluster.arguments("large"), &[&large[..], &site].concat());
    assert_eq!(cluster.output("large.o"), "48 2,3\n");
    cluster.edit("plan.yaml", "memory: 1.5G", "memory: 3G");
    assert_eq!(cluster.run().executed(), NOTHING);
}

#[test]
fn requests_may_be_spelt_as_they_are_for_sbatch() {
    let cluster = Cluster::with_plan(
        r#"stages:
  a: { run: echo 1, time: "02:30:01", gpus: "gpu:2", memory: 4GB, partition: [x, y] }
  b: { run: echo 2, time: 1-12, gpus: "gpu:a100:1", memory: 2Gi, partition: "x,y" }"#,
    );
    cluster.profile("setup: [cd slurm, touch prepared]");
    cluster.submit(&[]).expect(0);
    assert!(cluster.path("slurm/prepared").exists());
    let (one, both) = ("--cpus-per-task=1", "--partition=x,y");
    assert_asks(&cluster.arguments("a"), &[one, "--mem=4096M", "--gres=gpu:2", "--time=151", both]);
    let b = [one, "--mem=2048M", "--gres=gpu:a100:1", "--time=2160", both];
    assert_asks(&cluster.arguments("b"), &b);
    cluster.edit("plan.yaml", "02:30:01", "02:30");
    cluster.submit(&[]).expect(2).saying("`time` must be");
}

#[test]
fn a_login_node_needs_no_gpu_and_a_job_never_falls_back_to_the_cpu() {
    let cluster = Cluster::with_plan(crate::students::ONE_FIT);
    let said = cluster.submit(&["fit", "--device", "wgpu:62,wgpu:63"]).expect(1);
    assert_eq!(said.saying("wgpu:62").with_status("failed"), ["fit"]);
    assert_asks(&cluster.arguments("games"), &["--cpus-per-task=1"]);
    assert_asks(&cluster.arguments("fit"), &["--cpus-per-task=1", "--gres=gpu:2"]);
}

#[test]
fn wrong_requests_are_listed_with_their_places_before_anything_is_submitted() {
    let cluster = Cluster::with_plan(
        "stages:\n  a: { run: echo, memory: 16, time: 60, gpus: -1, partition: 'a b', local: no }",
    );
    let said = cluster.submit(&[]).expect(2).saying("plan.yaml:2:27");
    assert_eq!(said.json()["error"]["problems"].as_array().unwrap().len(), 5);
    cluster.write("plan.yaml", ONE);
    cluster.profile("max_job: 3\ndefaults: { options: [--wai, -A lab, --wait-all-nodes=1] }");
    let said =
        cluster.submit(&[]).expect(2).saying("did you mean `max_jobs`").saying("site.yaml:4");
    assert_eq!(said.json()["error"]["problems"].as_array().unwrap().len(), 3);
    cluster.arbiter(&["run", "plan.yaml", "--profile=site.yaml"]).expect(2).saying("--executor");
    cluster.profile("");
    fs::remove_file(cluster.path("bin/squeue")).unwrap();
    cluster.submit(&[]).expect(2).saying("`squeue` is not on PATH");
    assert_eq!(cluster.calls("sbatch"), NOTHING);
}

#[test]
fn the_variables_of_an_enclosing_job_do_not_reach_slurm_and_a_secret_reaches_no_file() {
    let cluster = Cluster::with_plan(
        "stages: { a: { secrets: [TOKEN], run: 'test $TOKEN = hunter$((1+1))' } }",
    );
    cluster.hook("before-launch", r#"grep -r hunter2 "$LAB/.arbiter" > leaks"#);
    let dropped = ["SLURM_MEM_PER_CPU", "SLURM_JOB_ID", "SBATCH_WAIT", "SQUEUE_PARTITION"];
    let mut command = cluster.submission(&[]);
    command.envs(dropped.map(|name| (name, "1"))).env("SBATCH_ACCOUNT", "lab");
    Said::of(command.env("TOKEN", "hunter2").output().unwrap()).expect(0);
    let variables = cluster.read("slurm/101.variables");
    assert!(variables.contains("SBATCH_ACCOUNT=lab"));
    assert!(!dropped.iter().any(|name| variables.contains(name)));
    assert_eq!(cluster.read("slurm/leaks"), "");
}

#[test]
fn submissions_are_bounded_and_one_look_serves_all_jobs() {
    let cluster =
        Cluster::holding("stages: { a: { matrix: { n: [1, 2, 3, 4, 5] }, run: echo $n } }");
    cluster.profile("max_jobs: 3");
    // A look that began while another was under way would find this folder.
    cluster.hook("before-squeue", "mkdir looking || touch overlap; sleep 0.01; rmdir looking");
    let run = cluster.start_submitting(&[]);
    cluster.wait_for("slurm/103.queued");
    cluster.wait_for_a_look();
    assert_eq!(cluster.calls("sbatch").len(), 3);
    (101..=105).for_each(|id| drop(cluster.launch(id).finish()));
    assert_eq!(run.finish().expect(0).executed().len(), 5);
    assert_eq!(cluster.read("slurm/crowds").lines().max(), Some("3"));
    assert!(!cluster.path("slurm/overlap").exists());
    assert!(cluster.calls("squeue").iter().all(|call| !call.contains("10")));
}

#[test]
fn a_worker_whose_code_differs_is_refused() {
    let cluster = Cluster::holding(r#"stages: { a: { secrets: [LAB], run: 'touch "$LAB/ran"' } }"#);
    let run = cluster.start_submitting(&[]);
    cluster.wait_for("slurm/101.queued");
    // The ticket becomes that of a run whose build has other code for the kind.
    let folder = fs::read_dir(cluster.path(".arbiter/v1/jobs")).unwrap().next().unwrap().unwrap();
    let path = folder.path().join("ticket");
    let mut ticket: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).unwrap()[65..]).unwrap();
    ticket["body"]["recipe"]["code"] = "ab".repeat(32).into();
    let body = ticket.to_string();
    fs::write(path, format!("{}\n{body}", Digest::of(body.as_bytes()))).unwrap();
    cluster.launch(101).finish();
    run.finish().expect(1).saying("the worker is refused: code changed: abababababab -> ");
    assert!(!cluster.path("ran").exists());
}

#[test]
fn a_worker_that_finds_another_tool_is_refused_and_a_restless_fingerprint_is_not() {
    let cluster =
        Cluster::with_plan("stages: { a: { tools: [solver], fingerprint: echo $$, run: solver } }");
    cluster.write_program("bin/solver", "echo 1");
    cluster.write_program("other/solver", "echo 2");
    cluster.submit(&[]).expect(0);
    cluster.profile(r#"setup: PATH="$LAB/other:$PATH""#);
    cluster.submit(&[]).expect(1).saying("the worker is refused: program solver changed");
}

#[test]
fn a_plan_that_is_edited_while_its_job_waits_changes_nothing() {
    let cluster = Cluster::holding(ONE);
    let run = cluster.start_submitting(&[]);
    cluster.wait_for("slurm/101.queued");
    cluster.write("plan.yaml", "[");
    cluster.launch(101).finish();
    assert_eq!(run.finish().expect(0).id(), Lab::with_plan(ONE).run().id());
}

#[test]
fn files_that_show_late_on_another_machine_are_waited_for() {
    let cluster = Cluster::with_plan(
        "inputs: { i: i }\nstages: { a: { in: { i: inputs.i }, run: cp in/i out/o; echo 2 >> out/o, out: [o] } }",
    );
    cluster.write("i", "1\n");
    cluster.profile("latency: 100s");
    let late = |what: &str, seconds: &str| {
        format!(
            r#"for file in "$LAB"/.arbiter/v1/{what}; do
  mv "$file" "$file.late"; (sleep {seconds}; mv "$file.late" "$file") &
done
"#
        )
    };
    cluster
        .hook("before-launch", &(late("jobs/*/ticket", "0.2") + late("objects/*", "0.4").as_str()));
    cluster
        .hook("after-launch", &(late("jobs/*/report", "0.2") + late("objects/*", "0.5").as_str()));
    cluster.submit(&[]).expect(0);
    assert_eq!(cluster.output("a.o"), "1\n2\n");
}

#[test]
fn an_object_that_a_worker_finds_damaged_is_made_again() {
    let plan = "stages:\n  one: { run: echo first > out/o, out: [o] }\n  two: { in: { i: one.o }, run: cp in/i out/o, out: [o] }";
    let cluster = Cluster::with_plan(plan);
    cluster.run_with(&["one"]);
    crate::lab::flip_a_byte(&cluster.object("first\n"));
    assert_eq!(cluster.submit(&[]).expect(0).executed(), ["one", "two"]);
    assert_eq!(cluster.output("two.o"), "first\n");
}

#[test]
fn what_the_setup_exports_reaches_the_command_and_nothing_else_does() {
    let cluster = Cluster::with_plan(
        r#"stages:
  a: { env: [LISTED], run: 'echo "$NEW/$SAME/$LISTED/$TZ/${OTHER-unset}" > out/o', out: [o] }"#,
    );
    cluster
        .profile("setup: ['words=\"a  b\"; export NEW=$words SAME', 'export LISTED=job TZ=CET']");
    let mut run = cluster.submission(&[]);
    run.envs([("SAME", "as before"), ("OTHER", "the caller's"), ("LISTED", "login")]);
    Said::of(run.output().unwrap()).expect(0);
    assert_eq!(cluster.output("a.o"), "a  b/as before/job/UTC/unset\n");
}

#[test]
fn a_listed_variable_that_the_setup_exports_reruns_the_job_when_it_changes() {
    let cluster =
        Cluster::with_plan("stages: { a: { env: [MODE], run: echo $MODE > out/o, out: [o] } }");
    cluster.profile(r#"setup: export MODE=$(<"$LAB/mode") JOB=$$"#);
    for mode in ["slow", "fast"] {
        cluster.write("mode", mode);
        assert_eq!(cluster.submit(&[]).expect(0).executed(), ["a"]);
        assert_eq!(cluster.submit(&[]).expect(0).executed(), NOTHING);
        assert_eq!(cluster.output("a.o"), format!("{mode}\n"));
    }
    // Here the variable is unset, so neither the store nor a cache may serve the job's result.
    cluster.call("push --remote cache").expect(0);
    assert_eq!(cluster.run_with(&["--store", "new", "--remote", "cache"]).executed(), ["a"]);
    assert_eq!(cluster.run().executed(), ["a"]);
}
