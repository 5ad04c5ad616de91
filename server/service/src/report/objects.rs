//! The whole objects of steps, for the one client that has asked for them.

use resmon_engine::{Action, Objects, Reason, Step};
use resmon_model::{Object, Properties, Redactor, Value};
use resmon_proto::v1;
use resmon_proto::v1::value::Kind;

use super::values::Secrets;

pub fn add(wire: &mut v1::Step, step: &Step, objects: &Objects, mut secrets: Secrets) {
    // Terraform's outputs are the whole object. Other providers return what they see fit.
    let is_whole = step.urn.is_root() || step.urn.package().starts_with("tf-");
    let properties = |object: &Object| match is_whole {
        true => object.outputs.clone(),
        false => completed(object),
    };
    let before = objects.before.as_deref().map(properties);
    let after = match (step.action, &objects.after) {
        (Action::Delete | Action::DeleteReplaced | Action::Forget, _) | (_, None) => None,
        (_, Some(object)) if objects.partial => {
            let known = before.iter().flat_map(Properties::keys);
            let mut guess: Properties = known.map(|key| (key.clone(), Value::Unknown)).collect();
            guess.extend(completed(object));
            Some(guess)
        }
        (_, Some(object)) => Some(properties(object)),
    };
    wire.before = before.map(|it| value(&Value::Map(it), &mut secrets));
    wire.after = after.map(|it| value(&Value::Map(it), &mut secrets));
    let import_id = match &step.reason {
        Reason::Imported(id) => Some(value(
            &Value::from(id.as_str()).secret_if(step.urn.is_imported_by_secret()),
            &mut secrets,
        )),
        _ => None,
    };
    wire.particulars = Some(Box::new(v1::Particulars {
        entry: objects.entry.map(|id| id.0),
        old_half: objects.is_old_half,
        provider_source: objects.provider_source.clone().unwrap_or_default(),
        import_id,
        cause: cause(&step.reason).into(),
        ..v1::Particulars::default()
    }));
}

pub fn add_records(wire: &mut v1::Step, step: &Step, objects: &Objects, redactor: &mut Redactor) {
    let mut record = |object: &Object| v1::Record {
        id: redactor.redact(object.id.as_deref().unwrap_or_default()).into(),
        inputs: Secrets::Masked(redactor).properties(&object.inputs),
        outputs: Secrets::Masked(redactor).properties(&object.outputs),
    };
    let goes = matches!(step.action, Action::Delete | Action::DeleteReplaced | Action::Forget);
    let particulars = wire.particulars.get_or_insert_default();
    particulars.old = objects.before.as_deref().map(&mut record);
    particulars.new = objects.after.as_deref().filter(|_| !goes).map(record);
    particulars.provider = objects.provider.clone().unwrap_or_default();
    particulars.protected = objects.is_protected;
}

/// Its id and inputs, under its outputs.
fn completed(object: &Object) -> Properties {
    let id = object.id.as_deref().map_or(Value::Unknown, Value::from);
    let mut all: Properties = [("id".to_owned(), id)].into_iter().collect();
    all.extend(object.inputs.clone());
    all.extend(object.outputs.clone());
    all
}

/// As [`Secrets::value`], except that a withheld secret tells whether it has a value yet.
fn value(whole: &Value, secrets: &mut Secrets) -> v1::Value {
    let kind = match whole {
        Value::Secret(inner) if matches!(**inner, Value::Unknown | Value::Null) => {
            Kind::Secret(secrets.value(inner).into())
        }
        Value::List(items) => {
            Kind::List(v1::ValueList { items: items.iter().map(|it| value(it, secrets)).collect() })
        }
        Value::Map(map) => {
            let entries = map.iter().map(|(key, item)| (key.clone(), value(item, secrets)));
            Kind::Map(v1::ValueMap { entries: entries.collect() })
        }
        _ => return secrets.value(whole),
    };
    v1::Value { kind: Some(kind) }
}

fn cause(reason: &Reason) -> v1::Cause {
    match reason {
        Reason::CannotChange(..) => v1::Cause::CannotUpdate,
        Reason::Tainted => v1::Cause::Tainted,
        Reason::ReplaceFlag => v1::Cause::Requested,
        Reason::TriggerChanged | Reason::TriggeredBy(_) | Reason::GoesWith(_) => {
            v1::Cause::Triggered
        }
        Reason::Dropped | Reason::DroppedEarly => v1::Cause::Dropped,
        _ => v1::Cause::Unspecified,
    }
}
