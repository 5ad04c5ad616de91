//! Finds the secrets that pass through a run, so that they can be masked wherever they turn up.

use std::collections::HashMap;

use resmon_engine::{Callback, Effect, Expr, Input, Inputs, ProgramMessage};
use resmon_model::call::{Call, ProviderError, Reply, Request, SideEffect};
use resmon_model::{Change, Object, Properties, Redactor, State, Urn, Value};

/// One that knows all the secrets in a state.
pub fn redactor_of(state: &State) -> Redactor {
    let mut redactor = Redactor::default();
    state.records().for_each(|record| Finder(&mut redactor).change(&record));
    redactor
}

/// Teaches a redactor.
pub struct Finder<'a>(pub &'a mut Redactor);

impl Finder<'_> {
    pub fn input(&mut self, input: &Input) {
        match input {
            Input::Program(_, message) => self.message(message),
            Input::Replied(_, Ok(reply)) => self.reply(reply),
            Input::Replied(_, Err(error)) => self.error(error),
            Input::CalledBack(_, Ok(value)) => self.0.learn(value),
            _ => {}
        }
    }

    /// The engine makes secrets too: by computing on one, or because an option says so.
    pub fn effect(&mut self, effect: &Effect) {
        match effect {
            Effect::Call(_, _, call) => self.call(call),
            Effect::Callback(_, _, Callback::Compute(it)) => {
                it.arguments.iter().for_each(|value| self.0.learn(value))
            }
            Effect::Commit(changes) => changes.iter().for_each(|change| self.change(change)),
            Effect::Answer(_, _, Ok(resmon_engine::Answer::Value(value))) => self.0.learn(value),
            _ => {}
        }
    }

    pub fn change(&mut self, change: &Change) {
        match change {
            Change::Outputs(outputs) => self.properties(outputs),
            Change::Entry(_, Some(entry)) => {
                self.object(&entry.object);
                if let Some(id) = &entry.options.import_id {
                    self.import_id(&entry.urn, id);
                }
            }
            Change::Intent(_, Some(intent)) => {
                if let Some(draft) = &intent.draft {
                    self.object(&draft.object);
                }
            }
            _ => {}
        }
    }

    pub fn properties(&mut self, properties: &Properties) {
        properties.values().for_each(|value| self.0.learn(value));
    }

    fn object(&mut self, object: &Object) {
        self.properties(&object.inputs);
        self.properties(&object.outputs);
    }

    /// An import that fails never gets to show that its id was a password.
    fn import_id(&mut self, urn: &Urn, id: &str) {
        if urn.is_imported_by_secret() {
            self.0.learn_text(id);
        }
    }

    fn message(&mut self, message: &ProgramMessage) {
        match message {
            ProgramMessage::Register(registration, _) => {
                self.expressions(&registration.inputs);
                if let Some(id) = &registration.options.import_id {
                    self.import_id(&registration.urn, id);
                }
                if let Some(trigger) = &registration.options.replacement_trigger {
                    self.expression(trigger);
                }
            }
            ProgramMessage::CloseComponent { outputs, .. }
            | ProgramMessage::Export { outputs, .. } => self.expressions(outputs),
            ProgramMessage::Await { value, .. } => self.expression(value),
            _ => {}
        }
    }

    fn expressions(&mut self, expressions: &Inputs) {
        expressions.values().for_each(|expression| self.expression(expression));
    }

    fn expression(&mut self, expression: &Expr) {
        match expression {
            Expr::Literal(value) => self.0.learn(value),
            Expr::List(items) | Expr::Concat(items) | Expr::Computed { arguments: items, .. } => {
                items.iter().for_each(|item| self.expression(item));
            }
            Expr::Map(entries) => self.expressions(entries),
            Expr::Secret(inner) | Expr::Json(inner) => self.expression(inner),
            Expr::Deferred { value, initial } => {
                self.expression(value);
                self.expression(initial);
            }
            Expr::Reference(_) | Expr::GeneratedName(_) => {}
        }
    }

    fn call(&mut self, call: &Call) {
        match &call.request {
            Request::CheckSettings(it) | Request::Check(it) => self.properties(&it.inputs),
            Request::Import(it) => {
                self.properties(&it.hints);
                self.import_id(&it.urn, &it.id);
            }
            Request::Invoke(it) => self.properties(&it.arguments),
            // The inputs of the rest have been checked, or are in the state.
            _ => {}
        }
    }

    fn reply(&mut self, reply: &Reply) {
        match reply {
            Reply::Checked(checked) => {
                self.properties(&checked.inputs);
                let unshown = checked.write_only.iter().filter_map(|it| it.get(&checked.inputs));
                unshown.for_each(|value| self.0.learn(&value.secret()));
            }
            Reply::Made(made) => self.properties(&made.outputs),
            Reply::Found(Some(object)) => self.object(object),
            Reply::Returned(outputs) => self.properties(outputs),
            Reply::Diffed(_) | Reply::Answered(_) | Reply::Deleted | Reply::Found(None) => {}
        }
    }

    fn error(&mut self, error: &ProviderError) {
        if let SideEffect::Unfinished(made)
        | SideEffect::Tainted(made)
        | SideEffect::Observed(made) = &error.side_effect
        {
            self.properties(&made.outputs);
        }
    }
}

/// Finds the import ids that come back in an output which only the program calls secret. A preview
/// reports such an import without ever committing the marked output.
#[derive(Default)]
pub struct ImportIds {
    /// The `secret_outputs` of the resource that imports each id.
    secret_outputs: HashMap<String, Vec<String>>,
}

impl ImportIds {
    pub fn watch(&mut self, input: &Input, redactor: &mut Redactor) {
        match input {
            Input::Program(_, ProgramMessage::Register(registration, _)) => {
                let options = &registration.options;
                if let Some(id) = &options.import_id
                    && !options.secret_outputs.is_empty()
                {
                    self.secret_outputs.insert(id.clone(), options.secret_outputs.clone());
                }
            }
            Input::Replied(_, Ok(Reply::Found(Some(object)))) => {
                for (key, output) in &object.outputs {
                    if let Value::String(id) = output
                        && self.secret_outputs.get(id).is_some_and(|keys| keys.contains(key))
                    {
                        redactor.learn_text(id);
                    }
                }
            }
            _ => {}
        }
    }
}
