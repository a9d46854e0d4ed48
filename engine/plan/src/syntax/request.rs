//! What a stage asks of a cluster, as a plan or a site profile says it.

use std::time::Duration;

use arbiter_artifacts::plain_text;
use serde_json::Value;

use super::fields::{self, mismatch, parse_duration};
use super::place::Place;
use super::problems::Findings;

/// What a node asks of a cluster. Whatever is not given is left to the site.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// Whether to run on the submitting machine instead.
    pub local: Option<bool>,
    /// The cores, all on one machine.
    pub cores: Option<usize>,
    /// The memory, in MiB.
    pub memory: Option<u64>,
    /// A number of GPUs, or a type and a number: `a100:2`.
    pub gpus: Option<String>,
    /// How long the job may run.
    pub time: Option<Duration>,
    /// A partition, or several with commas between them.
    pub partition: Option<String>,
    /// More options for the site's scheduler, one argument each. Only a profile gives them.
    pub options: Vec<String>,
}

impl Request {
    /// This request, with its gaps filled from `fallback`. Options add up, and these come last.
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            local: self.local.or(fallback.local),
            cores: self.cores.or(fallback.cores),
            memory: self.memory.or(fallback.memory),
            gpus: self.gpus.as_ref().or(fallback.gpus.as_ref()).cloned(),
            time: self.time.or(fallback.time),
            partition: self.partition.as_ref().or(fallback.partition.as_ref()).cloned(),
            options: [&fallback.options[..], &self.options].concat(),
        }
    }

    /// Whether it asks for something that only a cluster grants.
    pub fn needs_a_cluster(&self) -> bool {
        self.memory.is_some()
            || self.wants_gpus()
            || self.time.is_some()
            || self.partition.is_some()
    }

    /// Whether it asks for at least one GPU.
    pub fn wants_gpus(&self) -> bool {
        self.gpu_count() > 0
    }

    /// How many GPUs it asks for, of whatever type.
    pub fn gpu_count(&self) -> usize {
        self.gpus.as_ref().and_then(|gpus| gpus.rsplit(':').next()?.parse().ok()).unwrap_or(0)
    }
}

/// The keys of a request.
pub const KEYS: [&str; 6] = ["local", "cores", "memory", "gpus", "time", "partition"];

/// Reads the values of [`KEYS`], in that order.
pub fn read(values: [Option<(Value, Place)>; 6], findings: &mut Findings) -> Request {
    let [local, cores, memory, gpus, time, partition] =
        values.map(|given| given.filter(|(value, _)| !value.is_null()));
    Request {
        local: field(local, Value::as_bool, "true or false", findings),
        cores: cores.and_then(|(value, place)| fields::count(&value, [1, 4096], &place, findings)),
        memory: field(memory, mebibytes, "a size such as 500M or 16G", findings),
        gpus: field(gpus, gpu_count, "a number, or a type and a number such as a100:2", findings),
        time: field(time, limit, "a time such as 15m, 3d or 2:30:00", findings),
        partition: field(partition, partitions, "a name, or a list of names", findings),
        options: Vec::new(),
    }
}

fn field<T>(
    given: Option<(Value, Place)>,
    parse: fn(&Value) -> Option<T>,
    wanted: &str,
    findings: &mut Findings,
) -> Option<T> {
    let (value, place) = given?;
    parse(&value).or_else(|| mismatch(&value, wanted, &place, findings))
}

/// Units are powers of 1024 however they are spelt, as they are for Slurm.
fn mebibytes(value: &Value) -> Option<u64> {
    let text = value.as_str()?.to_ascii_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let text = text.strip_suffix('I').unwrap_or(text);
    let units = [('M', 1.0), ('G', 1024.0), ('T', 1_048_576.0)];
    let (number, unit) =
        units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, unit)))?;
    let size = (number.trim().parse::<f64>().ok()? * unit).ceil();
    (1.0..=1e9).contains(&size).then_some(size as u64)
}

fn gpu_count(value: &Value) -> Option<String> {
    let text = plain_text(value);
    // As people know it from `--gres`.
    let text = text.strip_prefix("gpu:").unwrap_or(&text);
    let (model, count) = text.rsplit_once(':').map_or((None, text), |(it, n)| (Some(it), n));
    match (model, count.parse::<u8>().ok()?) {
        (Some(model), count @ 1..) => is_name(model).then(|| format!("{model}:{count}")),
        (_, count) => Some(count.to_string()),
    }
}

/// A bare number is seconds elsewhere in a plan and minutes to Slurm, so it is refused.
fn limit(value: &Value) -> Option<Duration> {
    let text = value.as_str()?;
    let time = if text.ends_with(char::is_alphabetic) { parse_duration(text) } else { clock(text) };
    time.filter(|time| !time.is_zero() && *time <= Duration::from_secs(365 * 86_400))
}

/// Slurm's `H:M:S` and `D-H[:M[:S]]`. Its `M:S` is too easily meant as hours and minutes.
fn clock(text: &str) -> Option<Duration> {
    let (days, rest) = text.split_once('-').map_or((None, text), |(days, rest)| (Some(days), rest));
    let parts: Vec<&str> = [days.unwrap_or("0")].into_iter().chain(rest.split(':')).collect();
    if parts.len() > 4 || (days.is_none() && parts.len() < 4) {
        return None;
    }
    let seconds = |(part, unit): (&&str, u64)| Some(u64::from(part.parse::<u32>().ok()?) * unit);
    let total: Option<u64> = parts.iter().zip([86_400, 3600, 60, 1]).map(seconds).sum();
    total.map(Duration::from_secs)
}

fn partitions(value: &Value) -> Option<String> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let name = |value: &Value| (value.is_string() || value.is_u64()).then(|| plain_text(value));
    let text = listed.iter().map(name).collect::<Option<Vec<_>>>()?.join(",");
    (text.len() <= 1000 && text.split(',').all(is_name)).then_some(text)
}

fn is_name(text: &str) -> bool {
    let inner = |c: char| c.is_ascii_alphanumeric() || "_-.+".contains(c);
    (1..=100).contains(&text.len()) && text.chars().all(inner)
}
