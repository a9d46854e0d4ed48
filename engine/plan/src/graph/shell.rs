//! Reading a stage that is a shell command.

use std::collections::BTreeMap;

use arbiter_artifacts::{Params, PortType, is_safe_relative_path};

use super::settings::Settings;
use super::{Command, Outside, Slot, file_name};
use crate::syntax::fields;
use crate::syntax::limits::{VARIABLE_BYTES, weight};
use crate::syntax::place::Place;
use crate::syntax::problems::Findings;
use crate::syntax::scope::Ledger;

impl Command {
    pub(super) fn read(
        script: &str,
        with: Params,
        settings: &Settings,
        ledger: &mut Ledger,
    ) -> (Self, BTreeMap<String, Outside>) {
        let place = &settings.stage.place;
        ledger.spend(2 * script.len(), place);
        let [out, tools, passed, secrets] = ["out", "tools", "env", "secrets"].map(|key| {
            let value = settings.get(key, ledger);
            value.map_or_else(Vec::new, |(value, place)| {
                fields::texts(value, &place, &mut ledger.findings)
            })
        });
        // Like `run`, a fingerprint is shell text, so nothing is interpolated into it.
        let fingerprints =
            settings.stage.settings.get("fingerprint").map_or_else(Vec::new, |value| {
                ledger.spend(2 * weight(value), place);
                fields::texts(value.clone(), &place.join("fingerprint"), &mut ledger.findings)
            });
        let written = settings.spellings(&with, ledger);
        let trace = settings.get("trace", ledger).filter(|(value, _)| !value.is_null());
        let findings = &mut ledger.findings;
        let trace = trace.and_then(|(value, place)| {
            value.as_bool().or_else(|| fields::mismatch(&value, "true or false", &place, findings))
        });
        check_text(script, "the command", &place.join("run"), findings);
        for (file, place) in out.iter().filter(|(file, _)| !is_safe_relative_path(Self::port(file)))
        {
            let hint = "write a path inside `out/`, without `out/` or `..`".to_owned();
            findings.add(place, format!("`{file}` is not a valid output name"), hint);
        }
        fields::apart(out.iter().map(|(file, place)| (Self::port(file), place.clone())), findings);
        fields::apart(tools.iter().map(|(tool, place)| (file_name(tool), place.clone())), findings);
        for (name, place) in passed.iter().filter(|_| !settings.options.has_run) {
            if arbiter_secrets::is_credential_variable(name) {
                let message =
                    format!("`{name}` sounds like a credential, and `env` publishes its digest");
                let hint = "list it under `secrets`; if it is a setting, pass it through `with`";
                findings.add(place, message, hint.to_owned());
            }
        }
        let mut outside = BTreeMap::new();
        outside.extend(
            tools
                .into_iter()
                .map(|(tool, _)| (format!("program {}", file_name(&tool)), Outside::Tool(tool))),
        );
        outside.extend(
            fingerprints
                .into_iter()
                .map(|(text, _)| (format!("fingerprint {text}"), Outside::Fingerprint(text))),
        );
        outside.extend(
            passed.iter().map(|(name, _)| (format!("env {name}"), Outside::Variable(name.clone()))),
        );
        let names =
            |entries: &[(String, Place)]| entries.iter().map(|(name, _)| name.clone()).collect();
        let command = Self {
            script: script.to_owned(),
            with,
            written,
            axes: settings
                .scope
                .axes
                .iter()
                .map(|axis| (axis.name.clone(), axis.value.clone()))
                .collect(),
            out: names(&out),
            passed: names(&passed),
            secrets: names(&secrets),
            trace: trace.unwrap_or(true),
        };
        let sets_path = command.with.contains_key("PATH") || command.axes.contains_key("PATH");
        if sets_path && outside.values().any(|outside| !matches!(outside, Outside::Variable(_))) {
            let message =
                "`tools` and `fingerprint` use the caller's PATH, and this stage sets another";
            let hint =
                "set PATH before calling Arbiter, so that the programs pinned are those that run";
            findings.add(
                &place.join("with").join("PATH").key(),
                message.to_owned(),
                hint.to_owned(),
            );
        }
        command.check_variables(passed.iter().chain(&secrets), place, findings);
        (command, outside)
    }

    /// Each variable has one source, and can be one.
    fn check_variables<'a>(
        &self,
        passed: impl Iterator<Item = &'a (String, Place)>,
        stage: &Place,
        findings: &mut Findings,
    ) {
        let check_name = |name: &str, place: &Place, findings: &mut Findings| {
            if name.is_empty() || name.contains(['=', '\0']) {
                findings.add(
                    &place.key(),
                    format!("`{name}` cannot be the name of a variable"),
                    None,
                );
            }
        };
        for (name, value) in &self.with {
            let place = stage.join("with").join(name);
            check_name(name, &place, findings);
            check_text(&self.text(name, value), &format!("`{name}`"), &place, findings);
            if self.axes.get(name).is_some_and(|axis| axis != value) {
                let message =
                    format!("`{name}` is an axis here, and `with` gives it another value");
                findings.add(&place.key(), message, "both become variables; rename one".to_owned());
            }
        }
        for (name, value) in &self.axes {
            check_text(&self.text(name, value), &format!("axis `{name}`"), stage, findings);
        }
        for (name, place) in passed {
            check_name(name, place, findings);
            let both = self.passed.contains(name) && self.secrets.contains(name);
            if both || self.with.contains_key(name) || self.axes.contains_key(name) {
                findings.add(
                    place,
                    format!("variable `{name}` is set twice"),
                    "keep one of them".to_owned(),
                );
            }
        }
    }

    pub(super) fn slots(&self) -> BTreeMap<String, Slot> {
        let slot = |file: &String| {
            let port = Self::port(file).to_owned();
            (port.clone(), Slot { file: port, port_type: type_of(file) })
        };
        self.out.iter().map(slot).collect()
    }
}

/// A command's metrics reach the summary, and its pictures the report, by their names.
fn type_of(file: &str) -> PortType {
    match file_name(file).rsplit_once('.') {
        Some(("metrics", "json" | "csv" | "tsv" | "parquet")) => PortType::Metrics,
        Some((_, "svg" | "png")) => PortType::Figure,
        _ => PortType::File,
    }
}

fn check_text(text: &str, what: &str, place: &Place, findings: &mut Findings) {
    if text.len() > VARIABLE_BYTES {
        let message = format!("{what} is longer than the limit of {} KiB", VARIABLE_BYTES >> 10);
        findings.add(place, message, "put it in a file, and make that an input".to_owned());
    } else if text.contains('\0') {
        findings.add(
            place,
            format!("{what} holds a NUL character, which no program can be given"),
            None,
        );
    }
}
