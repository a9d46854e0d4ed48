use arbiter_bundle::publication::{Derived, Memory, Refusal, Request, decide};
use arbiter_bundle::withheld;

use crate::run::Run;

fn withhold(
    names: &[&str],
    keep: &[&str],
    derived: Option<Derived>,
) -> Result<Vec<String>, Refusal> {
    withhold_from(&Run::new("Ada\n"), names, keep, derived)
}

fn withhold_from(
    run: &Run,
    names: &[&str],
    keep: &[&str],
    derived: Option<Derived>,
) -> Result<Vec<String>, Refusal> {
    let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    let request = Request {
        withhold: owned(names),
        keep: owned(keep),
        derived,
        keep_names: true,
        ..Request::default()
    };
    let decided = decide(&run.contents(), &run.manifest, &request, &Memory::default(), &|_| None)?;
    assert_eq!(withheld::names(&decided.contents).unwrap(), decided.withheld);
    assert!(decided.withheld.iter().all(|name| decided.contents.get(name).is_none()));
    Ok(decided.withheld.into_iter().collect())
}

#[test]
fn the_user_must_decide_about_everything_downstream_and_the_pages_that_show_it() {
    let Err(Refusal::Undecided(open)) = withhold(&["patients"], &[], None) else { panic!() };
    assert_eq!(open, ["outputs/clean/out", "outputs/score/out", "report.html", "summary.json"]);
}

#[test]
fn one_file_of_a_folder_taints_what_read_the_folder_and_no_page() {
    let Err(Refusal::Undecided(open)) = withhold(&["inputs/notes/a.txt"], &[], None) else {
        panic!()
    };
    assert_eq!(open, ["outputs/count/out"]);
}

#[test]
fn a_copy_under_another_name_counts_as_derived() {
    let run = Run::new("first note\n");
    let withheld = |derived| withhold_from(&run, &["patients"], &[], Some(derived)).unwrap();
    assert_eq!(withheld(Derived::Keep), ["inputs/notes/a.txt", "inputs/patients"]);
    let all = withheld(Derived::Withhold);
    assert!(
        all.contains(&"inputs/notes/a.txt".into()) && all.contains(&"outputs/count/out".into())
    );
}

#[test]
fn derived_files_are_decided_by_name_or_all_at_once() {
    assert_eq!(
        withhold(&["inputs.patients"], &[], Some(Derived::Keep)).unwrap(),
        ["inputs/patients"]
    );
    let kept = ["score", "summary.json", "report.html"];
    let expected = ["inputs/patients", "outputs/clean/out"];
    assert_eq!(withhold(&["patients"], &kept, Some(Derived::Withhold)).unwrap(), expected);
    assert_eq!(withhold(&["patients", "clean.out"], &kept, None).unwrap(), expected);
}

#[test]
fn what_an_audit_cannot_do_without_cannot_be_withheld() {
    for name in ["manifest.json", "plan.yaml", "patient", "inputs/note", ""] {
        assert!(matches!(withhold(&[name], &[], None), Err(Refusal::Unknown(_))), "{name}");
    }
    assert!(matches!(
        withhold(&["notes"], &["inputs/notes/a.txt"], None),
        Err(Refusal::Conflict(_))
    ));
}
