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
    data_calls: DashMap<Urn, DataCall>,
}

struct DataCall {
    provider: Urn,
    arguments: Properties,
}

impl Fakes {
    pub fn parse(json: &str) -> Result<Self, String> {
        let outputs = FakeOutputs::parse(json)?;
        Ok(Self { outputs, registrations: DashMap::new(), data_calls: DashMap::new() })
    }

    pub(crate) fn observe(&self, message: &ProgramMessage) {
        if let ProgramMessage::Register(registration, _) = message {
            self.registrations.insert(registration.urn.clone(), registration.clone());
        }
    }

    pub(crate) fn answer(&self, provider: &Urn, request: Request) -> Result<Reply, ProviderError> {
        if let Request::Invoke(Invoke { urn: Some(urn), arguments, .. }) = &request {
            let call = DataCall { provider: provider.clone(), arguments: arguments.clone() };
            self.data_calls.insert(urn.clone(), call);
        }
        self.outputs.answer(request)
    }

    /// What the program has declared and exported, as JSON.
    pub fn report(&self, state: &State) -> String {
        let mut resources = BTreeMap::new();
        for registration in &self.registrations {
            let urn = &registration.urn;
            let described = match (state.current(urn), self.data_calls.get(urn)) {
                (Some(entry), _) => report::stored(&registration, entry, state),
                (None, Some(call)) if !urn.is_stack_outputs() => {
                    let outputs = self.outputs.of_data(urn, call.arguments.clone());
                    report::data(&registration, &call, &outputs)
                }
                _ => continue,
            };
            resources.insert(short_address(urn), described);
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

fn short_address(urn: &Urn) -> String {
    let types: Vec<_> = urn.qualified_type().split('$').map(short_type).collect();
    format!("{}::{}", types.join("$"), urn.name())
}

/// `aws_vpc`, for `tf-aws:index:aws_vpc`.
fn short_type(token: &str) -> &str {
    match token.split_once(":index:") {
        Some((package, name)) if package.starts_with("tf-") => name,
        _ => token,
    }
}
