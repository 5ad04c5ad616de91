//! What a test says that providers and other stacks would answer.

use resmon_model::call::{Checked, Diff, Invoke, Made, ProviderError, Reply, Request};
use resmon_model::{Object, Properties, STACK_OUTPUTS_TYPE, Urn, UrnPattern, Value};

use super::short_type;

pub struct FakeOutputs {
    /// The least specific first, so that later ones win.
    resources: Vec<(UrnPattern, Properties)>,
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
                resources.push((UrnPattern::new(&key), outputs.collect::<Properties>()));
            }
        }
        resources
            .sort_by_key(|(key, _)| (!key.as_str().contains('*'), key.as_str().contains("::")));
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
        let token = urn.type_token();
        let address = format!("{}::{}", short_type(token), urn.name());
        let of_type = |key: &UrnPattern| [token, short_type(token)].contains(&key.as_str());
        let by_type = self.resources.iter().filter(|(key, _)| of_type(key));
        let by_name =
            self.resources.iter().filter(|(key, _)| key.matches(urn) || key.as_str() == address);
        let mut outputs = inputs.clone();
        for (name, value) in by_type.chain(by_name).flat_map(|(_, faked)| faked.iter()) {
            outputs.insert(name.clone(), value.clone());
        }
        let faked_id = outputs.get("id").and_then(Value::as_str).map(String::from);
        let id = id.or(faked_id).unwrap_or_else(|| format!("{}-id", urn.name()));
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

fn map_of(value: Value, what: &str) -> Result<Properties, String> {
    match value {
        Value::Map(entries) => Ok(entries),
        Value::Null => Ok(Properties::new()),
        other => Err(format!("{what} must be a map, not {}", other.type_name())),
    }
}
