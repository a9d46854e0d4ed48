//! A command succeeds only if all of it did.

use serde_json::{Value, json};

use crate::lab::{Lab, Said};

/// Runs each script as a stage of its own, which must write `out/o`.
fn run_all(scripts: &[&str]) -> (Lab, Said) {
    let stage = |(index, script)| (format!("s{index}"), json!({ "run": script, "out": ["o"] }));
    let stages: serde_json::Map<_, _> = scripts.iter().enumerate().map(stage).collect();
    let lab = Lab::with_plan(&json!({ "stages": stages }).to_string());
    let said = lab.start(&["--keep-going", "-j", "8"]).finish();
    (lab, said)
}

fn error(said: &Said, index: usize) -> Value {
    let nodes = said.json()["nodes"].as_array().unwrap().clone();
    nodes.iter().find(|node| node["name"] == format!("s{index}")).unwrap()["error"].clone()
}

#[test]
fn a_failure_anywhere_fails_the_node_and_names_the_program() {
    let cases = [
        ("sh -c 'echo half; kill -9 $$' | tee out/o", "`sh` was killed by signal 9"),
        ("false | cat | cat > out/o", "`false` exited with status 1"),
        ("ls /no/such/file\necho 1 > out/o", "`ls` in line 1 exited"),
        ("echo 1 > out/o; false; true", "`false` exited with status 1"),
        ("cd nowhere && echo 2\necho 1 > out/o", "`cd` in line 1 exited"),
        ("x=$(false | cat); echo 1 > out/o", "`false` exited with status 1"),
        ("for n in 1 2; do expr $n - 1; done > out/o", "`expr` exited with status 1"),
        ("(echo 1; false; echo 2) | cat > out/o", "exited with status 1"),
        ("f() { false | cat; echo 1; }; f > out/o", "`false` exited with status 1"),
        ("echo \"score $(sh -c 'exit 3')\" > out/o", "`sh -c 'exit 3'` exited with status 3"),
        ("export x=`expr 0`; echo 1 > out/o", "`expr 0` exited with status 1"),
        ("for f in $(expr 0); do :; done | cat > out/o", "exited with status 1"),
        ("(false; echo 1) > out/o && echo done", "`false` exited with status 1"),
        ("f() { false; echo 1; }; true && f > out/o && echo done", "`false` exited with status 1"),
        ("for n in 1; do [ $n = 1 ] && expr 0; done > out/o", "`expr` exited with status 1"),
        ("sh -c 'echo half; kill $$' > out/o & wait", "`sh` was killed by signal 15"),
        ("false & a=$!; true & wait $a $!; echo 1 > out/o", "exited with status 1"),
        ("set -euo pipefail; sh -c 'exit 4' 2>&1 | cat > out/o", "`sh` exited with status 4"),
        ("sh -c 'exit 7' & echo 1 > out/o; wait", "`sh` exited with status 7"),
        ("cat <<END | sh | cat > out/o\nexit 5\nEND", "`sh` in line 1 exited with status 5"),
        ("cat > out/o <<END\n{\"f1\": $(expr 0)}\nEND", "`expr 0` in line 2 exited"),
        ("while read n; do echo $n; done > out/o <<END\n`false | cat`\nEND", "in line 2 exited"),
        ("cat <<A <<-B | cat > out/o\n1\nA\n\tit's $(expr 0)\n\tB", "exited with status 1"),
        ("eval \"$(expr 0 > out/o)\"", "`expr 0 > out/o` exited with status 1"),
        ("grep -q x missing && echo 2; echo 1 > out/o", "`grep` exited with status 2"),
        ("grep --fixed-strings x missing && echo 2; echo 1 > out/o", "`grep` exited with status 2"),
        ("for n in 0.5; do [ $n -gt 0 ] && echo $n; done > out/o", "`[` exited with status 2"),
        ("trap : EXIT; sh -c 'exit 6' & sleep 1 > out/o # end", "`sh` exited with status 6"),
        ("trap : EXIT; sh -c 'exit 6' & sleep 1 > out/o; exit 0", "`sh` exited with status 6"),
        ("echo 1 > out/o; (exit 9) || exit", "exited with status 9"),
    ];
    let said = run_all(&cases.map(|(script, _)| script)).1.expect(1).saying("`|| true`");
    for (index, (script, cause)) in cases.iter().enumerate() {
        let message = &error(&said, index)["message"];
        assert!(message.as_str().is_some_and(|it| it.contains(cause)), "{script}: {message}");
    }
}

#[test]
fn a_reader_that_has_had_enough_and_a_failure_that_is_handled_are_success() {
    let cases = [
        ("yes | head -n 1 > out/o", "y\n"),
        ("seq 200000 | sort -r | head -n 1 > out/o && echo next >> out/o", "99999\nnext\n"),
        ("false || true; echo 1 > out/o", "1\n"),
        ("{ false || true; } | cat > out/o", ""),
        ("echo a | grep b | cat > out/o || true", ""),
        ("if false | cat; then echo yes; else echo no; fi > out/o", "no\n"),
        ("[ -e nothing ] && echo 2; ! true; echo 1 > out/o", "1\n"),
        ("echo $(grep -c a /dev/null) $(expr 0 || true) $() $(($(echo 2) * 3)) > out/o", "0 0 6\n"),
        ("if [ -z \"$(ls nothing)\" ]; then echo \"$(seq 2 | tail -n 1)\"; fi > out/o", "2\n"),
        ("f() { false && echo 1; }; if f; then echo yes; else echo no; fi > out/o", "no\n"),
        ("for n in 0 1 2; do expr $n && break; sleep 0; done > out/o", "0\n1\n"),
        ("seq 3 | while read n; do [ $n = 2 ] && echo $n; done | cat > out/o", "2\n"),
        ("echo y | xargs yes | head -n 1 > out/o", "y\n"),
        ("set -euo pipefail; yes | head -n 1 > out/o; true & wait", "y\n"),
        ("(trap '' PIPE; yes) 2>&1 | head -n 1 > out/o", "y\n"),
        ("set +e; false; echo $? > out/o", "1\n"),
        ("sleep 600 & kill $!; echo 1 > out/o", "1\n"),
        ("false & wait $! || echo handled > out/o", "handled\n"),
        ("echo 'a | b' \"c && d\" $((1|2)) $# > out/o # e | f", "a | b c && d 3 0\n"),
        ("case b in a|b) echo 1 | cat;; esac > out/o", "1\n"),
        ("cat > out/o <<'END'\nfalse | true; 'x\nEND", "false | true; 'x\n"),
        ("seq 2 | while read n; do echo $n$n; done > out/o", "11\n22\n"),
        (
            "cat > out/o <<END\n\"$(echo \"a\")' \\$(false) `expr 1` $((2*3))\nEND",
            "\"a' $(false) 1 6\n",
        ),
        ("cat > out/o <<'END'\n$(false)\nEND", "$(false)\n"),
        ("cat > out/o <<END || true\n$(expr 0)\nEND", "0\n"),
        ("grep -qs x missing && echo 2; grep x missing 2>&- && echo 3; echo 1 > out/o", "1\n"),
        ("cmp --quiet a b && echo 2; grep --no-messages x a && echo 3; echo 1 > out/o", "1\n"),
        ("grep -q x missing && exit; false || [ $? = 1 ] && [ a ] && echo 1 > out/o", "1\n"),
        ("[ a ] && [ -z a ] && echo 2; echo $? > out/o; [ a ] && echo 3 >> out/o", "1\n3\n"),
        ("trap 'echo $? >> out/o' EXIT; true & echo 1 > out/o; exit", "1\n0\n"),
    ];
    let (lab, said) = run_all(&cases.map(|(script, _)| script));
    said.expect(0);
    for (index, (script, output)) in cases.iter().enumerate() {
        assert_eq!(lab.output(&format!("s{index}.o")), *output, "{script}");
    }
}

#[test]
fn outputs_are_taken_once_their_background_writers_have_ended() {
    for trace in [true, false] {
        let slow = "sh -c 'for n in 1 2 3; do echo $n; sleep 0.1; done'";
        let lab = Lab::with_plan(&format!(
            "stages:
  job: {{ trace: {trace}, out: [o], run: \"{slow} > out/o & sleep 0.05\" }}
  daemon: {{ trace: {trace}, out: [o], run: \"(setsid {slow} > out/o &); sleep 0.05\" }}"
        ));
        lab.run();
        assert_eq!([lab.output("job.o"), lab.output("daemon.o")], ["1\n2\n3\n"; 2]);
        lab.call("store check").expect(0);
    }
}

#[test]
fn a_background_writer_that_dies_or_never_ends_fails_the_node() {
    let (_lab, said) = run_all(&[
        "(sh -c 'echo half; sleep 0.3; exit 1' > out/o &); sleep 0.05",
        "(setsid sleep 600 > out/o &); sleep 0.05",
    ]);
    let said = said.expect(1).saying("`sleep` was still writing").saying("`sh` was still writing");
    assert_eq!(said.with_status("failed"), ["s0", "s1"]);
}
