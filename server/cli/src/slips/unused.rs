//! Config that a run shows to be misspelt: it is for no package that the program uses, or it is
//! near a key that the program misses.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use resmon_model::{Urn, package_of};
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Diagnostic, Event};

use crate::config::{Settings, full_key, typos};
use crate::failure::Failure;
use crate::project::Project;

pub struct UnusedConfig {
    project: String,
    keys: Vec<String>,
    /// The packages that config keys and policies name. Each is judged once.
    named: BTreeSet<String>,
    used: BTreeSet<String>,
}

impl UnusedConfig {
    pub fn new(project: &Project, settings: &Settings) -> Self {
        let keys: Vec<_> = settings.0.keys().cloned().collect();
        let scopes = project.policies.iter().map(|policy| &policy.scope);
        let named = keys.iter().chain(scopes).map(|it| package_of(it).to_owned()).collect();
        Self { project: project.name.clone(), keys, named, used: BTreeSet::new() }
    }

    /// Gives warnings once a pass has shown every package.
    pub fn observe(&mut self, event: &mut Event) -> Vec<Failure> {
        match &mut event.kind {
            Some(Kind::Step(step)) if !self.named.is_empty() => {
                self.used.extend(Urn::parse(&step.urn).map(|urn| urn.package().to_owned()));
            }
            Some(Kind::Diagnostic(diagnostic)) => self.explain_missing(diagnostic),
            Some(Kind::Previewed(_) | Kind::Summary(_)) => {
                let named = std::mem::take(&mut self.named);
                return named.iter().filter_map(|name| self.judge(name, &named)).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn judge(&self, name: &str, named: &BTreeSet<String>) -> Option<Failure> {
        if name == self.project || name == "pulumi" || self.used.contains(name) {
            return None;
        }
        let unnamed = self.used.iter().filter(|package| !named.contains(*package));
        let mut twins =
            unnamed.filter(|it| it.trim_start_matches("tf-") == name.trim_start_matches("tf-"));
        let near = self.used.iter().chain([&self.project]).find(|it| typos::is_near(name, it));
        let meant = twins.next().or(near)?;
        let warning = format!("there are settings for `{name}`, which no resource here belongs to");
        Some(Failure::failed(warning).hint(format!("did you mean `{meant}`?")))
    }

    /// Every SDK gives the same advice on a key that is required and not set.
    fn explain_missing(&self, diagnostic: &mut Diagnostic) {
        static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"`resmon config set (?:--secret )?([^ `]+)").expect("the pattern is valid")
        });
        let Some(advice) = ADVICE.captures(&diagnostic.message) else { return };
        let Ok(key) = full_key(&advice[1], &self.project) else { return };
        diagnostic.hints.extend(typos::set_instead(&key, self.keys.iter().map(String::as_str)));
    }
}
