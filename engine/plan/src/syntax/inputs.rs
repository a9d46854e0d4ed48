//! Where a plan's inputs come from: a path, or an address with an optional pin.

use arbiter_artifacts::{is_address, is_commit};
use serde_json::{Map, Value};

use super::fields;
use super::place::Place;
use super::problems::Findings;

const PINS: [&str; 2] = ["blake3", "sha256"];
/// What the name of a query's parameter ends in if it grants access, as in a presigned address.
const SECRET_ENDINGS: [&str; 9] = [
    "signature",
    "sig",
    "token",
    "credential",
    "secret",
    "password",
    "apikey",
    "api_key",
    "accesskeyid",
];

/// The path or the address of the input called `name`. A pin follows its address, as in
/// `https://host/file#sha256=HEX`.
pub(crate) fn source(
    name: &str,
    value: Value,
    place: &Place,
    findings: &mut Findings,
) -> Option<String> {
    let text = value.get("url").unwrap_or(&value).as_str();
    if text.is_some_and(holds_secret) {
        // A located problem would print the line.
        findings.add_unplaced(
            format!(
                "the URL of input `{name}` holds a credential, and a plan and its params are published"
            ),
            Some(format!("give that URL with --input {name}=URL, which is not recorded")),
        );
        return None;
    }
    match value {
        Value::Null => None,
        Value::String(text) if !text.is_empty() => Some(text),
        Value::Object(map) => pinned(map, place, findings),
        other => {
            fields::mismatch(&other, "the path of a file or a folder, or a URL", place, findings)
        }
    }
}

/// Whether an input, as the plan has it, says `bundle: reference`.
pub(crate) fn is_by_reference(value: &Value) -> bool {
    value.get("bundle").is_some_and(|it| it == "reference")
}

/// A reference must give the same files for as long as it gives any.
fn check_bundling(map: &Map<String, Value>, place: &Place, findings: &mut Findings) {
    let url = map.get("url").and_then(Value::as_str).unwrap_or_default();
    let revision =
        url.split_once('@').and_then(|it| it.1.split(['/', '#']).next()).unwrap_or_default();
    match map.get("bundle") {
        Some(it) if it == "reference" && url.starts_with("hf://") && !is_commit(revision) => {
            let message =
                "an input that is bundled by reference needs a whole commit id".to_owned();
            let hint = "write hf://OWNER/REPO@COMMIT; a run without `bundle` prints the commit";
            findings.add(&place.join("url"), message, hint.to_owned());
        }
        Some(other) if other != "reference" && other != "copy" => {
            fields::mismatch::<()>(other, "`copy` or `reference`", &place.join("bundle"), findings);
        }
        _ => {}
    }
}

/// `{ url: ADDRESS, sha256: HEX }`.
fn pinned(mut map: Map<String, Value>, place: &Place, findings: &mut Findings) -> Option<String> {
    fields::known_keys(&map, &["url", "blake3", "sha256", "bundle"], place, findings);
    check_bundling(&map, place, findings);
    let mut pins = Vec::new();
    for (name, value) in PINS.iter().filter_map(|name| Some((name, map.get(*name)?))) {
        let is_hex = |text: &&str| text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit());
        match value.as_str().filter(is_hex) {
            Some(hex) => pins.push(format!("#{name}={hex}")),
            None => {
                let wanted = "text of 64 hexadecimal digits";
                fields::mismatch::<()>(value, wanted, &place.join(name), findings);
            }
        }
    }
    if pins.len() > 1 {
        let message = "an input has one pin".to_owned();
        findings.add(&place.join("sha256").key(), message, "keep `blake3` or `sha256`".to_owned());
    }
    match map.remove("url").unwrap_or_default() {
        Value::String(address) if is_address(&address) => Some(address + &pins.concat()),
        other => fields::mismatch(
            &other,
            "an https://, s3:// or hf:// address",
            &place.join("url"),
            findings,
        ),
    }
}

fn holds_secret(text: &str) -> bool {
    let Some((_, rest)) = text.split_once("://").filter(|_| is_address(text)) else { return false };
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let query = rest.split_once('?').unwrap_or_default().1.to_ascii_lowercase();
    let mut names = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    // `hf://gpt2@main` lacks an owner, and is told so when it is read.
    let has_revision =
        text.starts_with("hf://") && !rest.starts_with("hf_") && !authority.contains(':');
    authority.contains('@') && !has_revision
        || names.any(|name| name == "key" || SECRET_ENDINGS.iter().any(|end| name.ends_with(end)))
}
