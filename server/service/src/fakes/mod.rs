//! A service for unit tests of programs. It starts no provider, and reports what was declared.

mod outputs;
mod report;

use std::collections::BTreeMap;
use std::sync::Arc;

use dashmap::DashMap;
use resmon_engine::{Event, ProgramMessage, Registration};
use resmon_model::call::{Invoke, ProviderError, Reply, Request};
use resmon_model::{Properties, State, Urn};

use self::outputs::FakeOutputs;

pub struct Fakes {
    outputs: FakeOutputs,
    registrations: DashMap<Urn, Arc<Registration>>,
    /// The state keeps nothing of a data source.
    arguments: DashMap<Urn, Properties>,
}

impl Fakes {
    pub fn parse(json: &str) -> Result<Self, String> {
        let outputs = FakeOutputs::parse(json)?;
        Ok(Self { outputs, registrations: DashMap::new(), arguments: DashMap::new() })
    }

    pub(crate) fn observe(&self, message: &ProgramMessage) {
        if let ProgramMessage::Register(registration, _) = message {
            self.registrations.insert(registration.urn.clone(), registration.clone());
        }
    }

    pub(crate) fn answer(&self, request: Request) -> Result<Reply, ProviderError> {
        if let Request::Invoke(Invoke { urn: Some(urn), arguments, .. }) = &request {
            self.arguments.insert(urn.clone(), arguments.clone());
        }
        self.outputs.answer(request)
    }

    /// What the program has declared and exported, as JSON.
    pub fn report(&self, state: &State) -> String {
        let mut resources = BTreeMap::new();
        for registration in &self.registrations {
            let urn = &registration.urn;
            let described = match (state.current(urn), self.arguments.get(urn)) {
                (Some(entry), _) => report::stored(&registration, entry, state),
                (None, Some(arguments)) if !urn.is_stack_outputs() => {
                    let outputs = self.outputs.of_data(urn, arguments.clone());
                    report::data(&registration, &arguments, &outputs)
                }
                _ => continue,
            };
            resources.insert(urn.address().to_owned(), described);
        }
        report::deployment(resources.into_values().collect(), state.outputs())
    }
}

/// The way out of a problem that only a test has.
pub(crate) fn with_hint(event: &Event) -> Option<Event> {
    let Event::Diagnostic(diagnostic) = event else { return None };
    let (resource, output) = diagnostic.problem.as_ref()?.missing_output()?;
    let mut hinted = diagnostic.clone();
    let name = resource.name();
    hinted
        .hints
        .push(format!("a test has no provider: add `{output}` to the fakes for `{name}`").into());
    Some(Event::Diagnostic(hinted))
}

/// `aws_vpc`, for `tf-aws:index:aws_vpc`.
fn short_type(token: &str) -> &str {
    match token.split_once(":index:") {
        Some((package, name)) if package.starts_with("tf-") => name,
        _ => token,
    }
}
