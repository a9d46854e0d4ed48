//! The in-toto statement of a run, with SLSA provenance.
//!
//! in-toto has no standard name for BLAKE3, and sigstore rejects one of our own, so digests are
//! SHA-256 and BLAKE3 goes in annotations.

use std::collections::BTreeMap;
use std::io::{self, Read};

use arbiter_artifacts::Digest;
use arbiter_artifacts::manifest::Manifest;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::names::{LOCK, MANIFEST, PLAN, REPORT, SUMMARY};
use crate::{Contents, Member};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://slsa.dev/provenance/v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: Vec<Resource>,
    predicate_type: String,
    predicate: Provenance,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provenance {
    build_definition: BuildDefinition,
    run_details: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuildDefinition {
    build_type: String,
    external_parameters: Value,
    resolved_dependencies: Vec<Resource>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Resource {
    name: String,
    digest: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Statement {
    /// Describes the files that are present: what the run made, and what it was made from.
    pub(super) fn of(contents: &Contents, manifest: &Manifest, run: Digest) -> io::Result<Self> {
        let (inputs, outputs): (Vec<String>, Vec<String>) =
            manifest.files().map(|(name, _)| name).partition(|name| name.starts_with("inputs/"));
        let mut hashes = Hashes::new(contents);
        let mut describe = |documents: &[&str], files: &[String]| {
            hashes.describe(
                documents.iter().copied().chain(files.iter().map(String::as_str)).collect(),
            )
        };
        let params = Value::Object(manifest.params.clone().into_iter().collect());
        Ok(Self {
            statement_type: STATEMENT_TYPE.to_owned(),
            subject: describe(&[MANIFEST, SUMMARY, REPORT], &outputs)?,
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: Provenance {
                build_definition: BuildDefinition {
                    build_type: format!("urn:arbiter:run:{}", manifest.format),
                    external_parameters: json!({
                        "plan": manifest.name,
                        "params": without_wide_integers(params),
                        "targets": manifest.targets,
                    }),
                    resolved_dependencies: describe(&[PLAN, LOCK], &inputs)?,
                },
                run_details: json!({
                    "builder": { "id": "urn:arbiter:self-hosted" },
                    "metadata": { "invocationId": run },
                }),
            },
        })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a statement has text keys")
    }

    /// Checks that a signed payload describes this bundle, and names the files that it covers.
    pub(super) fn check(
        payload: &[u8],
        hashes: &mut Hashes,
        is_intact: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, String> {
        let statement: Self = serde_json::from_slice(payload)
            .map_err(|error| format!("does not hold a statement of a run: {error}"))?;
        let about_a_manifest = statement.subject.iter().any(|subject| subject.name == MANIFEST);
        let types = (statement.statement_type.as_str(), statement.predicate_type.as_str());
        if types != (STATEMENT_TYPE, PREDICATE_TYPE) || !about_a_manifest {
            return Err("does not hold a statement of a run".to_owned());
        }
        let mut stated = statement.subject;
        stated.extend(statement.predicate.build_definition.resolved_dependencies);
        stated.retain(|resource| is_intact(&resource.name));
        let names = stated.iter().map(|resource| resource.name.as_str()).collect();
        hashes.describe(names).map_err(unreadable)?;
        match stated.iter().find(|resource| hashes.known.get(&resource.name) != Some(resource)) {
            Some(other) => Err(format!("vouches for another `{}` than this one", other.name)),
            None => Ok(stated.into_iter().map(|resource| resource.name).collect()),
        }
    }
}

/// Both digests of a bundle's files. Each file is read once, however often it is asked for.
pub(super) struct Hashes<'a> {
    contents: &'a Contents,
    known: BTreeMap<String, Resource>,
}

impl<'a> Hashes<'a> {
    pub(super) fn new(contents: &'a Contents) -> Self {
        Self { contents, known: BTreeMap::new() }
    }

    /// Describes those of `names` that are present.
    fn describe(&mut self, names: Vec<&str>) -> io::Result<Vec<Resource>> {
        let new = names.iter().filter(|name| !self.known.contains_key(**name));
        let new: BTreeMap<_, _> =
            new.filter_map(|name| Some((*name, self.contents.get(name)?))).collect();
        let hashed =
            new.into_par_iter().map(|(name, member)| Ok((name.to_owned(), hash(name, member)?)));
        self.known.extend(hashed.collect::<io::Result<Vec<_>>>()?);
        Ok(names.iter().filter_map(|name| self.known.get(*name).cloned()).collect())
    }
}

fn hash(name: &str, member: &Member) -> io::Result<Resource> {
    let (mut sha256, mut blake3) = (Sha256::new(), blake3::Hasher::new());
    let (mut reader, mut buffer) = (member.reader()?, vec![0; 1 << 16]);
    while let count @ 1.. = reader.read(&mut buffer)? {
        sha256.update(&buffer[..count]);
        blake3.update(&buffer[..count]);
    }
    Ok(Resource {
        name: name.to_owned(),
        digest: [("sha256".to_owned(), hex(&sha256.finalize()))].into(),
        annotations: [("blake3".to_owned(), blake3.finalize().to_string())].into(),
    })
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Many JSON readers round integers above 2^53, which would change a seed, so those become text.
fn without_wide_integers(value: Value) -> Value {
    match value {
        Value::Number(number) if number.as_i128().is_some_and(|whole| whole.abs() > 1 << 53) => {
            Value::String(number.to_string())
        }
        Value::Array(items) => items.into_iter().map(without_wide_integers).collect(),
        Value::Object(entries) => {
            entries.into_iter().map(|(name, item)| (name, without_wide_integers(item))).collect()
        }
        other => other,
    }
}

pub(super) fn unreadable(error: std::io::Error) -> String {
    format!("cannot be read: {error}")
}
