//! Reading a site profile, which is YAML of the same dialect as a plan.

use std::path::Path;
use std::time::Duration;

use arbiter_plan::syntax::place::Place;
use arbiter_plan::syntax::problems::Findings;
use arbiter_plan::syntax::{fields, request, yaml};
use arbiter_plan::{PLAN_BYTES, Problem, Problems, Request};
use serde_json::Value;

use crate::Profile;
use crate::job::is_reserved_option;

const KEYS: &[&str] =
    &["defaults", "gpu", "stages", "max_jobs", "setup", "program", "poll", "outage", "latency"];

/// Each job that a run follows holds a file open, and many systems allow 1,024.
const MOST_JOBS: u64 = 500;

/// Reads the `bytes` of the site profile at `path`, or lists all that is wrong with it.
pub fn parse_profile(path: &Path, bytes: &[u8]) -> Result<Profile, Problems> {
    let file = path.to_string_lossy();
    let unreadable = |text: &str, mut problem: Problem| {
        problem.message = problem.message.replacen("the plan", "the profile", 1);
        // The advice for a plan that is too large is about stages.
        problem.hint.take_if(|_| bytes.len() > PLAN_BYTES);
        Problems::one(&file, text, problem)
    };
    let text = yaml::decode(bytes).map_err(|problem| unreadable("", problem))?;
    let mut findings = Findings::default();
    let document =
        yaml::parse(&text, &mut findings).map_err(|problem| unreadable(&text, problem))?;
    let mut profile = read(document, &mut findings);
    if findings.count() > 0 {
        return Err(findings.into_problems(&file, &text));
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    profile.program = profile.program.map(|program| folder.join(program));
    Ok(profile)
}

fn read(document: Value, findings: &mut Findings) -> Profile {
    let (root, mut profile) = (Place::default(), Profile::default());
    if !document.is_object() && !document.is_null() {
        findings.add(&root, "a profile must be a mapping".to_owned(), None);
        return profile;
    }
    let map = fields::mapping(document, &root, findings);
    fields::known_keys(&map, KEYS, &root, findings);
    for (key, value) in map.into_iter().filter(|(_, value)| !value.is_null()) {
        let place = root.join(&key);
        match key.as_str() {
            "defaults" => profile.defaults = section(value, &place, findings),
            "gpu" => profile.gpu = section(value, &place, findings),
            "stages" => {
                for (stage, value) in fields::mapping(value, &place, findings) {
                    let request = section(value, &place.join(&stage), findings);
                    profile.stages.insert(stage, request);
                }
            }
            "max_jobs" => {
                profile.max_jobs =
                    fields::count(&value, [1, MOST_JOBS], &place, findings).unwrap_or(1);
            }
            "setup" => {
                let lines = fields::texts(value, &place, findings).into_iter();
                profile.setup = lines.map(|(line, _)| line + "\n").collect();
            }
            "program" => profile.program = fields::text(value, &place, findings).map(Into::into),
            "poll" => profile.poll = pause(&value, &place, findings),
            "outage" => profile.outage = pause(&value, &place, findings),
            "latency" => profile.latency = pause(&value, &place, findings),
            _ => {}
        }
    }
    profile
}

fn pause(value: &Value, place: &Place, findings: &mut Findings) -> Duration {
    match fields::duration(value, place, findings) {
        Some(time) if time.is_zero() || time > Duration::from_secs(86_400) => {
            fields::mismatch(value, "a time above 0 and of at most 1d", place, findings)
        }
        other => other,
    }
    .unwrap_or_default()
}

fn section(value: Value, place: &Place, findings: &mut Findings) -> Request {
    let mut map = fields::mapping(value, place, findings);
    fields::known_keys(&map, &[&request::KEYS[..], &["options"]].concat(), place, findings);
    let values = request::KEYS.map(|key| Some((map.remove(key)?, place.join(key))));
    let mut request = request::read(values, findings);
    let options = map.remove("options").unwrap_or_default();
    for (option, place) in fields::texts(options, &place.join("options"), findings) {
        let name = option.split('=').next().unwrap_or_default();
        if !name.starts_with("--") || name.contains(' ') || option.contains('\0') {
            let hint = "write each as one entry, `--NAME` or `--NAME=VALUE`".to_owned();
            findings.add(&place, format!("`{option}` is not a long option of sbatch"), hint);
        } else if is_reserved_option(&option) {
            let message = format!("a job with `{name}` could not be followed");
            findings.add(&place, message, "remove it".to_owned());
        }
        request.options.push(option);
    }
    request
}
