//! What a stack has beside its state: its tags, whose outputs it has read, and what a check for
//! drift needs in order to read as its runs did.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use resmon_engine::Policy;
use resmon_model::conventions::is_own_note;
use resmon_model::{Properties, StackName, Value};
use resmon_provider::{Limit, ProjectPlugin};
use sha2::{Digest, Sha256};

use crate::{Workspace, machine};

const PLUGIN_PATH: &str = "RESMON_PLUGIN_PATH";

/// This is a stored format: a field keeps its number.
#[derive(Clone, PartialEq, Message)]
pub struct Notes {
    /// `None` if objects have come into the stack by no run that would have recorded this.
    #[prost(message, optional, tag = "1")]
    pub reads: Option<Reads>,
    #[prost(message, optional, tag = "2")]
    pub venue: Option<Venue>,
    #[prost(message, repeated, tag = "3")]
    pub quotas: Vec<Quota>,
    #[prost(btree_map = "string, string", tag = "4")]
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Reads {
    /// By `PROJECT/STACK`.
    #[prost(btree_map = "string, message", tag = "1")]
    pub stacks: BTreeMap<String, Read>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Read {
    /// By name, a digest of each output that the program may have used.
    #[prost(btree_map = "string, bytes", tag = "1")]
    outputs: BTreeMap<String, Vec<u8>>,
}

/// Where the last run's providers ran.
#[derive(Clone, PartialEq, Message)]
pub struct Venue {
    /// `UID@HOST`.
    #[prost(string, tag = "1")]
    account: String,
    #[prost(string, tag = "2")]
    directory: String,
    #[prost(string, optional, tag = "3")]
    plugin_path: Option<String>,
    #[prost(message, repeated, tag = "4")]
    plugins: Vec<resmon_proto::v1::ProjectPlugin>,
}

/// A provider policy, as far as it bears on reads. 0 means no limit.
#[derive(Clone, PartialEq, Message)]
pub struct Quota {
    #[prost(string, tag = "1")]
    scope: String,
    #[prost(uint64, tag = "2")]
    concurrency: u64,
    #[prost(uint64, tag = "3")]
    interval_micros: u64,
    #[prost(uint64, tag = "4")]
    deadline_micros: u64,
}

/// The outputs that a reader has had, and that are no longer so.
#[derive(Default)]
pub struct Staleness {
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Notes {
    pub fn read(bytes: &[u8]) -> Self {
        Self::decode(bytes).unwrap_or_default()
    }

    pub fn upstream(&self) -> impl Iterator<Item = StackName> {
        let names = self.reads.iter().flat_map(|reads| reads.stacks.keys());
        names.filter_map(|name| StackName::from_displayed(name))
    }

    /// How what it has read of `stack` differs from `outputs`. An unknown counts as a change.
    pub fn staleness(&self, stack: &StackName, outputs: &Properties) -> Staleness {
        let read = self.reads.as_ref().and_then(|reads| reads.stacks.get(&stack.to_string()));
        let mut found = Staleness::default();
        for (name, had) in read.iter().flat_map(|read| &read.outputs) {
            match outputs.get(name) {
                None => found.removed.push(name.clone()),
                Some(now) if digest(now).as_ref() != Some(had) => found.changed.push(name.clone()),
                Some(_) => {}
            }
        }
        found
    }
}

impl Staleness {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.removed.is_empty()
    }
}

impl Read {
    pub fn of(outputs: &Properties, is_used: impl Fn(&str) -> bool) -> Self {
        let used = outputs.iter().filter(|(name, _)| !is_own_note(name) && is_used(name));
        let digests = used.map(|(name, value)| (name.clone(), digest(value).unwrap_or_default()));
        Self { outputs: digests.collect() }
    }

    /// Adds what a run that has not finished has read. An output with two values, of which each may
    /// be in use somewhere, is then stale whichever the other stack has.
    pub fn merge(&mut self, newer: Self) {
        for (name, digest) in newer.outputs {
            let known = self.outputs.entry(name).or_insert_with(|| digest.clone());
            if *known != digest {
                known.clear();
            }
        }
    }
}

fn digest(value: &Value) -> Option<Vec<u8>> {
    Some(Sha256::digest(value.to_json()?)[..12].into())
}

impl Venue {
    pub fn of(workspace: &Workspace) -> Self {
        let plugin = |it: &ProjectPlugin| resmon_proto::v1::ProjectPlugin {
            name: it.name.clone(),
            path: it.path.display().to_string(),
            version: it.version.clone().unwrap_or_default(),
        };
        Self {
            account: account(),
            directory: workspace.directory.display().to_string(),
            plugin_path: workspace.environment.get(PLUGIN_PATH).cloned(),
            plugins: workspace.plugins.iter().map(plugin).collect(),
        }
    }

    /// That place with the daemon's own environment, if it is this user's and on this machine.
    pub fn workspace(self) -> Option<Workspace> {
        let mut environment = Workspace::own().environment;
        environment.extend(self.plugin_path.map(|path| (PLUGIN_PATH.into(), path)));
        let plugin = |it: resmon_proto::v1::ProjectPlugin| ProjectPlugin {
            name: it.name,
            path: it.path.into(),
            version: Some(it.version).filter(|version| !version.is_empty()),
        };
        let plugins = self.plugins.into_iter().map(plugin).collect();
        let workspace = Workspace { directory: self.directory.into(), environment, plugins };
        (self.account == account() && workspace.directory.is_dir()).then_some(workspace)
    }
}

fn account() -> String {
    format!("{}@{}", rustix::process::geteuid().as_raw(), machine::host().unwrap_or_default())
}

impl Quota {
    pub fn of((policy, limit): (&Policy, &Limit)) -> Self {
        let micros = |time: Option<Duration>| time.unwrap_or_default().as_micros() as u64;
        Self {
            scope: policy.scope.clone(),
            concurrency: policy.concurrency as u64,
            interval_micros: micros(limit.interval),
            deadline_micros: micros(limit.deadline),
        }
    }

    pub fn into_policy(self) -> (Policy, Limit) {
        let time = |micros| (micros > 0).then(|| Duration::from_micros(micros));
        let (interval, deadline) = (time(self.interval_micros), time(self.deadline_micros));
        let limit = Limit { scope: self.scope.clone(), interval, deadline };
        (
            Policy {
                scope: self.scope,
                concurrency: self.concurrency as usize,
                ..Policy::default()
            },
            limit,
        )
    }
}
