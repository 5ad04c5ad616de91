//! A cloud that refuses what real ones refuse: a taken name, a reference to something missing,
//! deleting something in use, a full quota.

use std::collections::BTreeMap;

use resmon_model::call::{Aftermath, Checked, Diff, Made, ProviderError, Reply, Request};
use resmon_model::{Object, Properties, PropertyPath, Value, changed_paths};

/// Its name is unique. `within`, `needs` and `links` hold ids.
pub const THING: &str = "sim:index:Thing";
/// Its id is its name, and creating it twice is harmless.
pub const GRANT: &str = "sim:index:Grant";
/// Each has an id of its own, but two with one name are one object.
pub const FILE: &str = "sim:index:File";
const REPLACING: [&str; 4] = ["name", "fixed", "within", "region"];

#[derive(Clone, Default)]
pub struct Cloud {
    /// By name.
    pub objects: BTreeMap<String, Properties>,
    pub quota: Option<usize>,
    pub unreadable: bool,
    /// What has been done, or refused, to each logical name.
    pub log: Vec<String>,
    serial: u32,
}

pub fn text<'a>(properties: &'a Properties, key: &str) -> &'a str {
    properties.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The ids in a property that holds one, or a list of them.
pub fn ids<'a>(properties: &'a Properties, key: &str) -> Vec<&'a str> {
    let all = match properties.get(key) {
        Some(Value::List(items)) => items.iter().filter_map(Value::as_str).collect(),
        _ => vec![text(properties, key)],
    };
    all.into_iter().filter(|id| !id.is_empty()).collect()
}

fn uses(properties: &Properties) -> Vec<&str> {
    ["within", "needs", "links"].into_iter().flat_map(|key| ids(properties, key)).collect()
}

fn without_id(properties: &Properties) -> Properties {
    properties
        .iter()
        .filter(|(key, _)| *key != "id")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn made(mut outputs: Properties, id: Option<String>) -> Reply {
    outputs.insert("id".into(), id.clone().map_or(Value::Unknown, Value::from));
    Reply::Made(Made { id, outputs, ..Made::default() })
}

impl Cloud {
    pub fn by_id(&self, id: &str) -> Option<&Properties> {
        self.objects.values().find(|object| text(object, "id") == id)
    }

    pub fn serve(&mut self, request: &Request) -> Result<Reply, ProviderError> {
        let result = self.answer(request);
        if let (Some(operation), Some(urn)) = (request.operation(), request.urn()) {
            let refused = if result.is_err() { "refused-" } else { "" };
            self.log.push(format!(
                "{refused}{} {}",
                format!("{operation:?}").to_lowercase(),
                urn.name()
            ));
        }
        result.map_err(ProviderError::new)
    }

    /// Makes the change and then fails, as a provider does that cannot finish what it began.
    pub fn serve_badly(
        &mut self,
        request: &Request,
        tainted: bool,
    ) -> Result<Reply, ProviderError> {
        let aftermath = match self.serve(request)? {
            Reply::Made(made) if tainted => Aftermath::Tainted(Box::new(made)),
            Reply::Made(made) => Aftermath::Unfinished(Box::new(made)),
            _ => Aftermath::Nothing,
        };
        Err(ProviderError { message: "planted half-way failure".into(), aftermath })
    }

    fn answer(&mut self, request: &Request) -> Result<Reply, String> {
        let type_token = request.urn().map_or("", |urn| urn.type_token());
        Ok(match request {
            Request::CheckSettings(check) | Request::Check(check) => {
                if check.inputs.contains_key("invalid") {
                    return Err("`invalid` is not a property".into());
                }
                Reply::Checked(Checked { inputs: check.inputs.clone(), write_only: Vec::new() })
            }
            Request::DiffSettings(compare) | Request::Diff(compare) => {
                let changed = changed_paths(&without_id(&compare.prior.outputs), &compare.inputs);
                let replacing = |path: &&PropertyPath| {
                    path.first_key().is_some_and(|key| REPLACING.contains(&key))
                };
                let replace = changed.iter().filter(replacing).cloned().collect();
                Reply::Diffed(Diff {
                    differs: Some(!changed.is_empty()),
                    changed,
                    replace,
                    ..Diff::default()
                })
            }
            Request::Create(create) if create.preview => made(create.inputs.clone(), None),
            Request::Update(update) if update.preview => {
                made(update.inputs.clone(), update.prior.id.clone())
            }
            Request::Create(create) => {
                let name = text(&create.inputs, "name");
                if type_token == THING && self.objects.contains_key(name) {
                    return Err(format!("{name} already exists"));
                } else if self.quota.is_some_and(|quota| self.objects.len() >= quota) {
                    return Err("quota exceeded".into());
                }
                self.serial += 1;
                let id = if type_token == GRANT {
                    name.into()
                } else {
                    format!("{name}/{}", self.serial)
                };
                self.write(&create.inputs, id)?
            }
            Request::Update(update) => {
                self.find(type_token, &update.prior).ok_or("it does not exist")?;
                self.write(&update.inputs, update.prior.id.clone().unwrap())?
            }
            Request::Delete(delete) => {
                let name =
                    text(self.find(type_token, &delete.prior).ok_or("it does not exist")?, "name")
                        .to_owned();
                self.delete(&name)?;
                Reply::Deleted
            }
            Request::Read(_) if self.unreadable => return Err("access denied".into()),
            Request::Read(read) => Reply::Found(self.find(type_token, &read.prior).map(|found| {
                let id = read.prior.id.clone();
                let outputs = found
                    .clone()
                    .into_iter()
                    .chain(id.clone().map(|id| ("id".into(), id.into())))
                    .collect();
                Object { id, inputs: without_id(found), outputs, private: Vec::new() }
            })),
            Request::Import(import) => {
                Reply::Found(self.by_id(&import.id).or(self.objects.get(&import.id)).map(|it| {
                    Object {
                        id: Some(text(it, "id").into()),
                        inputs: without_id(it),
                        outputs: it.clone(),
                        private: Vec::new(),
                    }
                }))
            }
            Request::Retype(retype) => Reply::Found(Some(Object::clone(&retype.prior))),
            Request::TakesSettings => Reply::Answered(true),
            Request::Invoke(invoke) => Reply::Returned(invoke.arguments.clone()),
        })
    }

    fn find(&self, type_token: &str, prior: &Object) -> Option<&Properties> {
        let named = self.objects.get(text(&prior.outputs, "name"));
        named.filter(|object| type_token == FILE || prior.id.as_deref() == Some(text(object, "id")))
    }

    fn write(&mut self, inputs: &Properties, id: String) -> Result<Reply, String> {
        assert!(
            !inputs.values().any(Value::has_unknown),
            "an unknown reached a real operation: {inputs:?}"
        );
        if let Some(missing) = uses(inputs).into_iter().find(|used| self.by_id(used).is_none()) {
            return Err(format!("{missing} does not exist"));
        }
        let mut object = inputs.clone();
        object.insert("id".into(), id.clone().into());
        self.objects.insert(text(inputs, "name").into(), object);
        Ok(made(inputs.clone(), Some(id)))
    }

    /// Takes along whatever is `within` it and has `cascade` set.
    fn delete(&mut self, name: &str) -> Result<(), String> {
        let mut going = vec![text(&self.objects[name], "id").to_owned()];
        let stays = |object: &Properties, going: &[String]| {
            !going.iter().any(|id| id == text(object, "id"))
        };
        let within = |object: &Properties, going: &[String]| {
            going.iter().any(|id| id == text(object, "within"))
        };
        while let Some(next) = self
            .objects
            .values()
            .find(|it| it.contains_key("cascade") && within(it, &going) && stays(it, &going))
        {
            going.push(text(next, "id").into());
        }
        // What goes with its container may have to outlast things that go before the container.
        for user in self
            .objects
            .values()
            .filter(|object| stays(object, &going) && !object.contains_key("cascade"))
        {
            if let Some(used) =
                uses(user).into_iter().find(|used| going.iter().any(|id| id == used))
            {
                return Err(format!("{used} is in use by {}", text(user, "id")));
            }
        }
        self.objects.retain(|_, object| stays(object, &going));
        Ok(())
    }
}
