//! What a test says that providers and other stacks would answer.

use resmon_model::call::{Checked, Diff, Invoke, Made, ProviderError, Reply, Request};
use resmon_model::{Object, Properties, STACK_OUTPUTS_TYPE, Urn, Value};
use wildmatch::WildMatchPattern;

use super::{short_address, short_type};

pub struct FakeOutputs {
    /// By a type, a pattern for names, a name or an address.
    resources: Vec<(String, Properties)>,
    stacks: Properties,
}

impl FakeOutputs {
    /// From the JSON that docs/protocol.md describes.
    pub fn parse(json: &str) -> Result<Self, String> {
        let request: serde_json::Value =
            serde_json::from_str(json).map_err(|why| format!("the fakes are not JSON: {why}"))?;
        let mut resources = Vec::new();
        for (field, is_secret) in [("fakes", false), ("secret_fakes", true)] {
            for (key, outputs) in map_of(request[field].clone().into(), &format!("`{field}`"))? {
                let outputs = map_of(outputs, &format!("the fake `{key}`"))?.into_iter();
                let outputs = outputs.map(|(name, value)| (name, value.secret_if(is_secret)));
                resources.push((key, outputs.collect()));
            }
        }
        Ok(Self { resources, stacks: map_of(request["stacks"].clone().into(), "`stacks`")? })
    }

    /// Every input is valid, and every call succeeds.
    pub fn answer(&self, request: Request) -> Result<Reply, ProviderError> {
        let made = |urn, inputs| {
            let Object { id, outputs, .. } = self.object(urn, None, inputs);
            Reply::Made(Made { id, outputs, ..Made::default() })
        };
        Ok(match request {
            Request::CheckSettings(it) | Request::Check(it) => {
                Reply::Checked(Checked { inputs: it.inputs, ..Checked::default() })
            }
            Request::DiffSettings(_) | Request::Diff(_) => Reply::Diffed(Diff::default()),
            Request::TakesSettings => Reply::Answered(false),
            Request::Create(it) => made(&it.urn, it.inputs),
            Request::Update(it) => made(&it.urn, it.inputs),
            Request::Delete(_) => Reply::Deleted,
            Request::Read(it) => Reply::Found(Some(Object::clone(&it.prior))),
            Request::Retype(it) => Reply::Found(Some(Object::clone(&it.prior))),
            Request::Import(it) => Reply::Found(Some(self.object(&it.urn, Some(it.id), it.hints))),
            Request::Invoke(it) if it.token == STACK_OUTPUTS_TYPE => self.stack(&it.arguments)?,
            Request::Invoke(Invoke { urn: Some(urn), arguments, .. }) => {
                Reply::Returned(self.of_data(&urn, arguments))
            }
            Request::Invoke(it) => Reply::Returned(it.arguments),
        })
    }

    pub(super) fn of_data(&self, urn: &Urn, arguments: Properties) -> Properties {
        self.object(urn, None, arguments).outputs
    }

    /// `id` is given for an object that exists already.
    fn object(&self, urn: &Urn, id: Option<String>, inputs: Properties) -> Object {
        let ranked =
            self.resources.iter().filter_map(|(key, faked)| Some((rank(key, urn)?, faked)));
        let mut matching: Vec<_> = ranked.collect();
        matching.sort_by_key(|(rank, _)| *rank);
        let mut outputs = inputs.clone();
        for (name, value) in matching.into_iter().flat_map(|(_, faked)| faked.iter()) {
            outputs.insert(name.clone(), value.clone());
        }
        let faked_id = outputs.get("id").and_then(Value::as_str).filter(|id| !id.is_empty());
        let id = id.or(faked_id.map(String::from)).unwrap_or_else(|| format!("{}-id", urn.name()));
        if outputs.get("id").is_none_or(Value::is_null) {
            outputs.insert("id".into(), id.as_str().into());
        }
        Object { id: Some(id), inputs, outputs, private: Vec::new() }
    }

    fn stack(&self, arguments: &Properties) -> Result<Reply, ProviderError> {
        let name = arguments.get("name").and_then(Value::as_str).unwrap_or_default();
        let outputs = self.stacks.get(name).ok_or_else(|| {
            ProviderError::new(format!("the test has no stack `{name}`: give it among its stacks"))
        })?;
        Ok(Reply::Returned(Properties::from([("outputs".into(), outputs.clone())])))
    }
}

/// How specific a fake's key is, if it is for this resource. The highest wins.
fn rank(key: &str, urn: &Urn) -> Option<usize> {
    let is_type = key == urn.type_token() || key == short_type(urn.type_token());
    let is_pattern = WildMatchPattern::<'*', '\0'>::new(key).matches(urn.name());
    let is_address = key == urn.address() || key == short_address(urn);
    [is_type, is_pattern, key == urn.name(), is_address].iter().rposition(|holds| *holds)
}

fn map_of(value: Value, what: &str) -> Result<Properties, String> {
    match value {
        Value::Map(entries) => Ok(entries),
        Value::Null => Ok(Properties::new()),
        other => Err(format!("{what} must be a map, not {}", other.type_name())),
    }
}
