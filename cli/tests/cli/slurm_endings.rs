//! However a job, the controller or the run itself ends, success is never assumed and work is kept.

use std::fs;

use rustix::process::Signal;

use crate::fake_slurm::Cluster;
use crate::lab::{Lab, NOTHING, Said, wait_until};
use crate::slurm::ONE;
use crate::students::ONE_FIT;

/// A job that has ended leaves the queue at once, and its last line is kept in `history`.
const FORGET: &str = r#"echo "$id|$state|n1|None|$(cat $id.name)" > history; rm $id.queued; exit"#;
const DOWN: &str =
    "echo \"$me: error: Unable to contact slurm controller (connect failure)\" >&2; exit 1";

fn failure(said: &Said) -> (String, String) {
    let error = &said.json()["nodes"][0]["error"];
    ["message", "log"].map(|field| error[field].as_str().unwrap_or_default().to_owned()).into()
}

#[test]
fn a_job_that_ends_badly_fails_by_its_state_though_its_worker_exited_with_0() {
    for state in
        ["OUT_OF_MEMORY", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "CANCELLED by 1000", "MELTED"]
    {
        for in_accounting in [false, true] {
            let cluster = Cluster::with_plan(ONE);
            let forget = if in_accounting { FORGET } else { "" };
            cluster.hook("after-launch", &format!("echo $state > own; state='{state}'; {forget}"));
            cluster.hook("before-sacct", "cat history; exit");
            let (message, log) = failure(&cluster.submit(&[]).expect(1));
            assert_eq!(message, format!("job 101 ended {state} on n1"));
            assert!(fs::exists(log).unwrap());
            assert_eq!(cluster.read("slurm/own"), "COMPLETED\n");
            // Nothing of it is cached or adopted, even when Slurm has forgotten the state.
            for file in ["after-launch", "before-sacct", "101.queued"] {
                let _ = fs::remove_file(cluster.path(&format!("slurm/{file}")));
            }
            assert_eq!(cluster.submit(&[]).expect(0).json()["nodes"][0]["notes"]["job"], "102");
        }
    }
}

#[test]
fn a_job_that_completes_without_a_result_fails() {
    let cluster = Cluster::with_plan(ONE);
    cluster.profile("setup: exit 0");
    cluster.submit(&[]).expect(1).saying("job 101 ended COMPLETED on n1 and left no result");
    cluster.profile("setup: module-of-nothing");
    cluster.submit(&[]).expect(1).saying("job 102 ended FAILED").saying("module-of-nothing");
}

#[test]
fn a_failing_command_shows_its_own_log_and_each_retry_is_a_job() {
    let cluster = Cluster::with_plan("stages: { a: { run: echo oh dear; exit 3, retries: 1 } }");
    let said = cluster.submit(&[]).expect(1).saying("| oh dear");
    assert_eq!(failure(&said).0, "job 102 ended FAILED on n1: the command exited with status 3");
    cluster.write("plan.yaml", "stages: { a: { run: sleep 600, timeout: 50ms } }");
    cluster.submit(&[]).expect(1).saying("it timed out");
}

#[test]
fn a_failure_is_told_while_other_jobs_wait_and_their_results_are_kept() {
    let cluster = Cluster::holding("stages: { a: { run: exit 3 }, b: { run: echo } }");
    let run = cluster.start_submitting(&[]);
    cluster.wait_for("slurm/102.queued");
    let is_first = cluster.read("slurm/101.name").starts_with("arbiter-a-");
    let (a, b) = if is_first { (101, 102) } else { (102, 101) };
    cluster.wait_for_a_look();
    cluster.launch(a).finish();
    let jobs = || fs::read_dir(cluster.path(".arbiter/v1/jobs")).unwrap().count();
    wait_until("the failure to be taken", || jobs() == 1);
    cluster.wait_for_a_look();
    cluster.launch(b).finish();
    let said = run.finish().expect(1).saying(&format!("note: a failed: job {a} ended FAILED"));
    assert_eq!(said.executed(), ["b"]);
}

#[test]
fn without_accounting_the_outcome_of_a_forgotten_job_is_the_workers_or_a_failure() {
    let stale = r#"echo "101|RUNNING|n1|None|$(cat 101.name)"; exit"#;
    let namesake = "echo '101|COMPLETED|n1|None|another job'; exit";
    for sacct in [None, Some(""), Some("exit 0"), Some(stale), Some(namesake)] {
        let forgetful = |plan: &str| {
            let cluster = Cluster::with_plan(plan);
            cluster.hook("after-launch", FORGET);
            match sacct {
                Some(script) => cluster.hook("before-sacct", script),
                None => fs::remove_file(cluster.path("bin/sacct")).unwrap(),
            }
            cluster
        };
        assert_eq!(forgetful(ONE).submit(&[]).expect(0).executed(), ["one"]);
        forgetful("stages: { a: { run: exit 3 } }").submit(&[]).expect(1).saying("status 3");
        let vanishing = forgetful(ONE);
        vanishing.profile("setup: exit 0");
        let (message, log) = failure(&vanishing.submit(&[]).expect(1));
        assert!(message.starts_with("job 101 is not in the queue"), "{message}");
        assert!(fs::exists(log).unwrap());
    }
}

#[test]
fn a_preempted_training_is_submitted_once_and_resumes_to_the_same_bits() {
    let cluster = Cluster::holding(ONE_FIT);
    cluster.run_with(&["games", "net"]);
    cluster.hook("after-launch", "state=COMPLETING");
    let run = cluster.start_submitting(&["fit", "--snapshot-every", "1h"]);
    let job = cluster.launch(101);
    wait_until("training to start", || crate::students::keeps_step_5(&cluster));
    cluster.signal_job(101, Signal::TERM);
    job.finish();
    cluster.write("slurm/states", "PREEMPTED\nPREEMPTED\nREQUEUED\nREQUEUE_HOLD\nPENDING\n");
    let next = r#"if [ -s states ]; then put 101 $(head -n 1 states); tail -n +2 states > rest; mv rest states; fi"#;
    cluster.hook("before-squeue", next);
    wait_until("the job to be requeued", || cluster.read("slurm/states").is_empty());
    cluster.hook("after-launch", "");
    cluster.launch(101).finish();
    let said = run.finish().expect(0).saying("REQUEUE_HOLD on n1, and may never start by itself");
    assert!(said.json()["nodes"][2]["notes"]["resumed_from_step"].is_string());
    assert_eq!(said.id(), Lab::with_plan(ONE_FIT).run_with(&["fit"]).id());
    assert_eq!(cluster.calls("sbatch").len(), 1);
}

#[test]
fn a_command_that_answers_preemption_by_exiting_with_0_has_made_nothing() {
    let cluster = Cluster::holding(
        r#"stages: { a: { secrets: [LAB], out: [o], run: 'echo half > out/o; kill -TERM $PPID; sleep 0.01' } }"#,
    );
    cluster.hook("after-launch", FORGET);
    let run = cluster.start_submitting(&[]);
    cluster.launch(101).finish();
    run.finish().expect(1).saying("left no result");
}

#[test]
fn the_next_run_adopts_the_job_of_one_that_died_even_before_it_learnt_the_id() {
    for dies_in_sbatch in [false, true] {
        let cluster = Cluster::holding(ONE);
        cluster.hook("after-sbatch", if dies_in_sbatch { "kill -9 $PPID" } else { "" });
        let first = cluster.start_submitting(&[]);
        if !dies_in_sbatch {
            cluster.wait_for_a_look();
            first.signal(Signal::KILL);
        }
        assert_eq!(first.finish().code, None);
        let second = cluster.start_submitting(&[]);
        cluster.wait_for_a_look();
        cluster.launch(101).finish();
        assert_eq!(second.finish().expect(0).saying("adopted").executed(), ["one"]);
        assert_eq!(cluster.calls("sbatch").len(), 1);
    }
}

/// A cluster whose job 101 waits, and whose run is dead.
fn orphaned(plan: &str) -> Cluster {
    let cluster = Cluster::holding(plan);
    cluster.write("i", "an input");
    let run = cluster.start_submitting(&[]);
    cluster.wait_for_a_look();
    run.signal(Signal::KILL);
    run.finish();
    fs::remove_file(cluster.path("slurm/hold")).unwrap();
    cluster
}

#[test]
fn gc_keeps_what_an_orphaned_job_reads_and_makes_and_a_later_run_takes_its_result() {
    let cluster = orphaned(
        "inputs: { i: i }\nstages: { a: { in: { i: inputs.i }, run: cat in/i in/i > out/o, out: [o] } }",
    );
    cluster.arbiter(&["gc"]).expect(0);
    cluster.hook("after-launch", FORGET);
    cluster.launch(101).finish();
    cluster.arbiter(&["gc"]).expect(0);
    cluster.submit(&[]).expect(0);
    assert_eq!(cluster.output("a.o"), "an inputan input");
    assert_eq!(cluster.calls("sbatch").len(), 1);
}

#[test]
fn an_orphan_that_failed_unseen_is_submitted_again() {
    let cluster = orphaned(ONE);
    cluster.edit("slurm/101.queued", "PENDING", "TIMEOUT");
    cluster.submit(&[]).expect(0).saying("submitted again: an earlier run's job 101 ended TIMEOUT");
}

#[test]
fn a_job_that_was_given_our_old_id_is_neither_awaited_nor_cancelled() {
    let cluster = orphaned(ONE);
    cluster.write("slurm/101.queued", "101|RUNNING|n1|None|another job\n");
    assert_eq!(cluster.submit(&[]).expect(0).json()["nodes"][0]["notes"]["job"], "102");
    assert_eq!(cluster.calls("scancel"), NOTHING);
}

#[test]
fn ctrl_c_cancels_our_jobs_in_one_call_and_no_others() {
    let cluster = Cluster::holding("stages: { a: { matrix: { n: [1, 2] }, run: sleep 600 } }");
    cluster.write("slurm/7.queued", "7|RUNNING|n1|None|arbiter-a-0123456789ab\n");
    let run = cluster.start_submitting(&[]);
    let job = cluster.launch(101);
    cluster.wait_for("slurm/101.pid");
    cluster.wait_for("slurm/102.queued");
    cluster.wait_for_a_look();
    run.signal(Signal::INT);
    assert_eq!(run.finish().expect(130).with_status("skipped").len(), 2);
    job.finish();
    let calls = cluster.calls("scancel");
    assert!(calls == ["--quiet 101 102"] || calls == ["--quiet 102 101"], "{calls:?}");
}

#[test]
fn a_brief_outage_is_survived_and_a_request_that_got_no_answer_is_not_repeated() {
    let cluster = Cluster::with_plan(ONE);
    let on_calls = |calls: &str, script: &str| {
        format!("case $(grep -c \"^$me\" calls) in {calls}) {script};; esac")
    };
    cluster.hook("before-sbatch", &on_calls("1", DOWN));
    cluster.hook(
        "after-sbatch",
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1",
    );
    cluster.hook("before-squeue", &on_calls("1|4|5|6", DOWN));
    cluster.submit(&[]).expect(0).saying("trying again");
    assert!(!cluster.path("slurm/102.name").exists());
}

#[test]
fn a_long_outage_fails_the_node_and_leaves_its_job_to_be_adopted() {
    let cluster = Cluster::with_plan(ONE);
    cluster.profile("outage: 100ms");
    cluster.hook("before-squeue", DOWN);
    cluster.submit(&[]).expect(1).saying("Slurm has not answered").saying("connect failure");
    cluster.hook("before-squeue", "");
    cluster.submit(&[]).expect(0);
    assert_eq!(cluster.calls("sbatch").len(), 1);
}

#[test]
fn a_refusal_is_passed_on_and_a_full_queue_is_waited_out() {
    let cluster = Cluster::with_plan(ONE);
    cluster
        .hook("before-sbatch", "echo 'sbatch: error: invalid partition specified: x' >&2; exit 1");
    cluster.submit(&[]).expect(1).saying("sbatch failed: invalid partition specified: x");
    assert_eq!(cluster.calls("sbatch").len(), 1);
    let full = "rm before-sbatch; echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1";
    cluster.hook("before-sbatch", full);
    cluster.submit(&[]).expect(0);
}

#[test]
fn a_job_that_another_cluster_of_the_federation_has_started_is_followed_there() {
    let revoked = r#"[ -e 101.name ] && echo "101|REVOKED||None|$(cat 101.name)""#;
    let pending = r#"[ -e 101.name ] && echo "101|PENDING||Priority|$(cat 101.name)""#;
    // The other cluster's line comes too, unless that cluster cannot be reached.
    for listing in
        [revoked.to_owned(), format!("{revoked}; exit 0"), format!("{pending}; {revoked}; exit 0")]
    {
        let cluster = Cluster::holding(ONE);
        cluster.hook("before-squeue", &listing);
        let run = cluster.start_submitting(&[]);
        cluster.wait_for("slurm/101.queued");
        (0..3).for_each(|_| cluster.wait_for_a_look());
        cluster.launch(101).finish();
        if listing.contains("PENDING") {
            cluster.hook("before-squeue", revoked);
        }
        assert_eq!(run.finish().expect(0).executed(), ["one"]);
        assert_eq!(cluster.calls("scancel"), NOTHING);
        assert!(cluster.calls("squeue")[0].contains("--sibling"));
    }
}

#[test]
fn a_job_that_waits_for_what_will_not_come_gets_a_notice() {
    let stuck = "QOSMinGRES QOSMinCpuNotSatisfied JobHoldMaxRequeue MaxMemPerLimit QOSMaxCpuPerNode \
                 AssocGrpBillingMinutes";
    let busy = "Priority Resources QOSMaxJobsPerUserLimit AssocGrpCPURunMinutesLimit QOSGrpGRES";
    let cluster = Cluster::holding(ONE);
    cluster.write("slurm/reasons", &format!("{stuck} {busy} ").replace(' ', "\n"));
    let next = r#"if [ -s reasons -a -e 101.name ]; then
        echo "101|PENDING||$(head -n 1 reasons)|$(cat 101.name)"; tail -n +2 reasons > rest; mv rest reasons; exit
    fi"#;
    cluster.hook("before-squeue", next);
    let run = cluster.start_submitting(&[]);
    wait_until("every reason to be seen", || cluster.read("slurm/reasons").is_empty());
    cluster.launch(101).finish();
    let said = run.finish().expect(0);
    let is_noticed = |reason| said.stderr.contains(&format!("({reason}), and may never start"));
    assert!(
        stuck.split(' ').all(is_noticed) && !busy.split(' ').any(is_noticed),
        "{}",
        said.stderr
    );
}
