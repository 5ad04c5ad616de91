//! One place of a cloud that refuses what real ones refuse: a taken name, a reference to something
//! missing, deleting something in use, a full quota.
//!
//! The package `sim` behaves like a Pulumi plugin, and `tf-sim` like a Terraform provider: it asks
//! to delete first, reads no inputs back, and applies ignored paths to the object as it was read.

use std::collections::{BTreeMap, BTreeSet};

use resmon_model::call::{
    Checked, Compare, Diff, Made, Obstacle, ProviderError, Refusal, ReplaceOrder, Reply, Request,
    SideEffect,
};
use resmon_model::{Object, Properties, PropertyPath, Urn, Value, changed_paths};

/// Its name is unique. `within`, `needs` and `links` hold ids.
pub const THING: &str = "sim:index:Thing";
/// Its id is its name, and creating it twice is harmless.
pub const GRANT: &str = "sim:index:Grant";
/// Each create and each import makes up an id, but two with one name are one object.
pub const FILE: &str = "sim:index:File";
/// Its name is unique, but all have one id.
pub const DYNAMIC: &str = "sim:index:Dynamic";
pub const TF_THING: &str = "tf-sim:index:Thing";
pub const TF_GRANT: &str = "tf-sim:index:Grant";
pub const TF_FILE: &str = "tf-sim:index:File";
pub const TF_DYNAMIC: &str = "tf-sim:index:Dynamic";

const REPLACING: [&str; 6] = ["name", "fixed", "within", "region", "zone", RESPELLED];
/// It is read back in lower case.
pub const RESPELLED: &str = "collation";

#[derive(Clone, Default)]
pub struct Cloud {
    /// By name.
    pub objects: BTreeMap<String, Properties>,
    /// Tells an object from a later one of its name.
    pub births: BTreeMap<String, u32>,
    /// The names of other people's objects, which nothing may touch.
    pub foreign: BTreeSet<String>,
    pub quota: Option<usize>,
    pub unreadable: bool,
    /// Its ids are random, and not counted up as those of every other place are.
    pub id_salt: Option<u64>,
    serial: u32,
}

/// The type without its package: [`THING`], [`GRANT`], [`FILE`] or [`DYNAMIC`].
pub fn kind(type_token: &str) -> &str {
    type_token.strip_prefix("tf-").unwrap_or(type_token)
}

pub fn is_terraform(urn: &Urn) -> bool {
    urn.package() == "tf-sim"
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

pub fn uses(properties: &Properties) -> Vec<&str> {
    ["within", "needs", "links"].into_iter().flat_map(|key| ids(properties, key)).collect()
}

pub fn refusal(obstacle: Obstacle, message: String) -> ProviderError {
    ProviderError::leaving(SideEffect::Refused(Refusal { obstacle, by_status: false }), message)
}

fn without_id(properties: &Properties) -> Properties {
    let mut properties = properties.clone();
    properties.remove("id");
    properties
}

fn made(inputs: &Properties, id: Option<String>) -> Reply {
    let mut outputs = bare(inputs);
    outputs.insert("id".into(), id.clone().map_or(Value::Unknown, Value::from));
    Reply::Made(Made { id, outputs, ..Made::default() })
}

/// A cloud knows no secrets.
fn bare(inputs: &Properties) -> Properties {
    inputs.iter().map(|(key, value)| (key.clone(), value.without_secrets())).collect()
}

fn reading(object: &Properties, id: Option<String>) -> Object {
    let mut outputs = object.clone();
    outputs.extend(id.clone().map(|id| ("id".into(), id.into())));
    if let Some(spelling) = outputs.get_mut(RESPELLED) {
        *spelling = text(object, RESPELLED).to_lowercase().into();
    }
    Object { id, inputs: without_id(&outputs), outputs, private: Vec::new() }
}

/// The inputs as the provider takes them, given what it knows of the object.
fn taken(urn: &Urn, inputs: &Properties, prior: &Object, ignored: &[PropertyPath]) -> Properties {
    let mut inputs = inputs.clone();
    if is_terraform(urn) {
        for path in ignored {
            path.set(&mut inputs, path.get(&prior.outputs));
        }
        if text(&inputs, RESPELLED).eq_ignore_ascii_case(text(&prior.outputs, RESPELLED)) {
            inputs.extend(prior.outputs.get(RESPELLED).map(|it| (RESPELLED.into(), it.clone())));
        }
    }
    inputs
}

fn diff(Compare { urn, prior, inputs, ignore_changes }: &Compare) -> Diff {
    let inputs = taken(urn, inputs, prior, ignore_changes);
    let changed = changed_paths(&without_id(&prior.outputs), &inputs);
    let replacing =
        |path: &&PropertyPath| path.first_key().is_some_and(|it| REPLACING.contains(&it));
    let replace = changed.iter().filter(replacing).cloned().collect();
    let order = match is_terraform(urn) {
        true => ReplaceOrder::DeleteFirstUnlessNamed,
        false => ReplaceOrder::CreateFirst,
    };
    Diff { differs: Some(!changed.is_empty()), changed, replace, order, foreseen: Vec::new() }
}

impl Cloud {
    pub fn with_id_salt(id_salt: Option<u64>) -> Self {
        Self { id_salt, ..Self::default() }
    }

    pub fn by_id(&self, id: &str) -> Option<&Properties> {
        self.objects.values().find(|object| text(object, "id") == id)
    }

    pub fn find(&self, type_token: &str, prior: &Object) -> Option<&Properties> {
        let named = self.objects.get(text(&prior.outputs, "name"));
        named.filter(|it| kind(type_token) == FILE || prior.id.as_deref() == Some(text(it, "id")))
    }

    /// Makes an object, as a provider or a person would. Returns its id.
    pub fn create(
        &mut self,
        type_token: &str,
        inputs: &Properties,
    ) -> Result<String, ProviderError> {
        let name = text(inputs, "name");
        let exists = self.objects.contains_key(name);
        if exists && [THING, DYNAMIC].contains(&kind(type_token)) {
            return Err(refusal(Obstacle::NameTaken, format!("{name} already exists")));
        } else if !exists && self.quota.is_some_and(|quota| self.objects.len() >= quota) {
            return Err(refusal(Obstacle::CountFull, "quota exceeded".into()));
        }
        let id = self.new_id(type_token, name);
        self.write(inputs, &id)?;
        if !exists {
            self.births.insert(name.into(), self.serial);
        }
        Ok(id)
    }

    fn new_id(&mut self, type_token: &str, name: &str) -> String {
        self.serial += 1;
        match (kind(type_token), self.id_salt) {
            (GRANT, _) => name.into(),
            (DYNAMIC, _) => "dynamic".into(),
            (_, None) => format!("{name}/{}", self.serial),
            (_, Some(salt)) => {
                let random = fastrand::Rng::with_seed(salt ^ u64::from(self.serial)).u64(..);
                format!("{name}/a1{random:016x}")
            }
        }
    }

    pub fn serve(&mut self, request: &Request) -> Result<Reply, ProviderError> {
        let type_token = request.urn().map_or("", |urn| urn.type_token());
        let missing = || ProviderError::new("it does not exist");
        Ok(match request {
            Request::CheckSettings(check) | Request::Check(check) => {
                if check.inputs.contains_key("invalid") {
                    return Err(ProviderError::new("`invalid` is not a property"));
                }
                Reply::Checked(Checked { inputs: check.inputs.clone(), write_only: Vec::new() })
            }
            Request::DiffSettings(compare) | Request::Diff(compare) => Reply::Diffed(diff(compare)),
            Request::Create(create) if create.preview => made(&create.inputs, None),
            Request::Create(create) => {
                made(&create.inputs, Some(self.create(type_token, &create.inputs)?))
            }
            Request::Update(update) => {
                let inputs =
                    taken(&update.urn, &update.inputs, &update.prior, &update.ignore_changes);
                if !update.preview {
                    let present = self.find(type_token, &update.prior).ok_or_else(missing)?;
                    for path in update.ignore_changes.iter().filter(|_| is_terraform(&update.urn)) {
                        assert_eq!(path.get(&inputs), path.get(present), "`{path}` is ignored");
                    }
                    self.write(&inputs, update.prior.id.as_deref().unwrap())?;
                }
                made(&inputs, update.prior.id.clone())
            }
            Request::Delete(delete) => {
                let object = self.find(type_token, &delete.prior).ok_or_else(missing)?;
                let name = text(object, "name").to_owned();
                self.delete(&name)?;
                Reply::Deleted
            }
            Request::Read(_) if self.unreadable => return Err(ProviderError::new("access denied")),
            Request::Read(read) => {
                let found = self.find(type_token, &read.prior);
                let mut found = found.map(|it| reading(it, read.prior.id.clone()));
                if let Some(found) = found.as_mut().filter(|_| is_terraform(&read.urn)) {
                    found.inputs = read.prior.inputs.clone();
                }
                Reply::Found(found)
            }
            Request::Import(import) => {
                let by_id = self.by_id(&import.id).filter(|_| kind(type_token) != DYNAMIC);
                let found = by_id.or(self.objects.get(&import.id)).cloned();
                Reply::Found(found.map(|it| {
                    let id = match kind(type_token) {
                        FILE if text(&it, "name") == import.id => {
                            self.new_id(type_token, &import.id)
                        }
                        _ => text(&it, "id").into(),
                    };
                    reading(&it, Some(id))
                }))
            }
            Request::Retype(retype) => {
                let mut object = Object::clone(&retype.prior);
                object.private = format!("was {}", retype.from.type_token()).into_bytes();
                Reply::Found(Some(object))
            }
            Request::TakesSettings => Reply::Answered(true),
            Request::Invoke(invoke) => Reply::Returned(invoke.arguments.clone()),
        })
    }

    fn write(&mut self, inputs: &Properties, id: &str) -> Result<(), ProviderError> {
        assert!(
            !inputs.values().any(Value::has_unknown),
            "an unknown reached a real operation: {inputs:?}"
        );
        if let Some(missing) = uses(inputs).into_iter().find(|used| self.by_id(used).is_none()) {
            return Err(ProviderError::new(format!("{missing} does not exist")));
        }
        let name = text(inputs, "name");
        assert!(!self.foreign.contains(name), "{name} was changed, though it is not the stack's");
        let mut object = bare(inputs);
        object.insert("id".into(), id.into());
        self.objects.insert(name.into(), object);
        Ok(())
    }

    /// Takes along whatever is `within` it and has `cascade` set.
    pub fn delete(&mut self, name: &str) -> Result<(), ProviderError> {
        let mut going = Vec::from_iter(self.objects.get(name));
        let is_used = |id: &str, going: &[&Properties]| going.iter().any(|it| text(it, "id") == id);
        let goes_along = |it: &Properties, going: &[&Properties]| {
            it.contains_key("cascade") && is_used(text(it, "within"), going) && !going.contains(&it)
        };
        while let Some(next) = self.objects.values().find(|it| goes_along(it, &going)) {
            going.push(next);
        }
        // What goes with its container may have to outlast things that go before the container.
        let staying = self.objects.values().filter(|it| !going.contains(it));
        for user in staying.filter(|object| !object.contains_key("cascade")) {
            if let Some(used) = uses(user).into_iter().find(|used| is_used(used, &going)) {
                return Err(ProviderError::new(format!(
                    "{used} is in use by {}",
                    text(user, "id")
                )));
            }
        }
        for name in going.iter().map(|it| text(it, "name").to_owned()).collect::<Vec<_>>() {
            assert!(
                !self.foreign.contains(&name),
                "{name} was deleted, though it is not the stack's"
            );
            self.objects.remove(&name);
            self.births.remove(&name);
        }
        Ok(())
    }
}
