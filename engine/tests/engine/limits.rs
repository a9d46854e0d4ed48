//! A plan past a limit is refused, and the refusal names the limit.

use crate::lab::{graph, problems};

fn values(count: usize) -> String {
    format!("{:?}", (0..count).collect::<Vec<_>>())
}

#[test]
fn a_matrix_of_a_billion_cells_is_refused_before_any_is_made() {
    let axis = values(1000);
    let said = problems(format!(
        "stages: {{ a: {{ run: x, matrix: {{ p: {axis}, q: {axis}, r: {axis} }} }} }}"
    ))
    .to_string();
    assert!(said.contains("at least 1000000000 nodes, and the limit is 100000"), "{said}");
}

#[test]
fn too_many_reads_are_refused() {
    let axis = values(2000);
    let plan = format!(
        "stages:\n  a: {{ run: x, out: o, matrix: {{ p: {axis} }} }}\n  b: {{ run: x, gather: {{ all: a.o }}, matrix: {{ q: {axis} }} }}"
    );
    assert!(
        problems(plan).to_string().contains("at least 4000000 reads, and the limit is 1000000")
    );
}

#[test]
fn aliases_that_multiply_are_refused() {
    let mut plan = format!("params:\n  p0: &p0 [{}]\n", "x".repeat(100_000));
    for level in 1..10 {
        plan += &format!("  p{level}: &p{level} [{}]\n", format!("*p{},", level - 1).repeat(9));
    }
    assert!(problems(plan).to_string().contains("once its aliases are expanded"));
}

#[test]
fn params_that_multiply_are_refused() {
    let params = format!("params: {{ big: {} }}\n", "x".repeat(100_000));
    let stage =
        format!("stages: {{ a: {{ run: x, with: {{ v: \"{}\" }} }} }}", "${big}".repeat(1000));
    assert!(
        problems(params.clone() + &stage).to_string().contains("limit of 64 MiB of parameters")
    );
    let stage = format!(
        "stages: {{ a: {{ uses: number, matrix: {{ p: {} }}, with: {{ value: 1, program: \"${{big}}/x\" }} }} }}",
        values(10_000)
    );
    assert!(problems(params + &stage).to_string().contains("limit of 512 MiB of parameters"));
}

#[test]
fn a_plan_whose_manifest_no_audit_could_read_is_refused() {
    let plan = format!(
        "stages:\n  a: {{ run: x, out: o, matrix: {{ p: [{}] }} }}\n  b: {{ run: x, gather: {{ all: a.o }}, matrix: {{ q: {} }} }}",
        Vec::from_iter((0..100).map(|at| format!("{}{at}", "x".repeat(10_000)))).join(", "),
        values(300),
    );
    let said = problems(plan).to_string();
    assert!(said.contains("with stage `b` the run could not be audited"), "{said}");
    assert!(said.contains("manifest would pass the limit of 256 MiB"), "{said}");
}

#[test]
fn deep_nesting_is_refused() {
    for depth in [60, 1_000_000] {
        let said = problems(format!("params: {{ p: {}{} }}", "[".repeat(depth), "]".repeat(depth)))
            .to_string();
        assert!(said.contains("nested deeper than the limit of 48"), "{said}");
    }
}

#[test]
fn a_huge_file_is_refused() {
    assert!(problems(" ".repeat(9 << 20)).to_string().contains("larger than the limit of 8 MiB"));
    let values = format!("params: {{ p: [{}] }}", "0,".repeat(1_000_001));
    assert!(problems(values).to_string().contains("more than the limit of 1000000 values"));
}

#[test]
fn a_long_chain_of_stages_needs_no_deep_stack() {
    let mut plan = "stages:\n  s0: { run: x, out: o }\n".to_owned();
    for stage in 1..5000 {
        plan += &format!("  s{stage}: {{ run: x, in: {{ i: s{}.o }}, out: o }}\n", stage - 1);
    }
    assert_eq!(graph(&plan).nodes.len(), 5000);
    let cycle = plan.replace("s0: { run: x,", "s0: { run: x, in: { i: s4999.o },");
    assert!(problems(cycle).to_string().contains("cycle: s0 -> s4999 -> s4998"));
}
