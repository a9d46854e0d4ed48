//! A run that is not frozen, beside a lock.

use crate::lab::Lab;

const PLAN: &str = r#"
params: { word: one }
inputs: { text: text.txt }
stages:
  first: { run: echo 1 > out/n, out: [n] }
  second:
    in: { n: first.n, text: inputs.text }
    with: { word: "${word}" }
    run: echo "$word" > out/word
    out: [word]
"#;

#[test]
fn a_run_says_when_it_departs_from_the_lock_beside_its_plan() {
    let lab = Lab::with_plan(PLAN);
    lab.write("text.txt", "text");
    lab.call("freeze plan.yaml").expect(0);
    for obedient in [&[][..], &["first"], &["--frozen"]] {
        let said = lab.run_with(obedient);
        assert!(!said.stderr.contains("departs"), "{}", said.stderr);
    }
    lab.run_with(&["--set", "word=two"]).saying("departs from the lock plan.lock").saying("word");
    lab.write("text.txt", "other");
    lab.run().saying("departs from the lock").saying("input text changed");
}
