//! A stored resource as the program wants it now.

use resmon_model::{
    Edges, Entry, EntryId, Kind, Link, Object, Options, Properties, Sparse, TerraformAddress, Urn,
    Value, ephemeral,
};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::providers::config_keys;
use crate::cycles::links::links_of;
use crate::declared::node::Role;
use crate::evaluate::{Assume, InputError, Names, View};
use crate::ids::NodeId;

pub struct Desired {
    pub urn: Urn,
    pub kind: Kind,
    pub inputs: Properties,
    /// A provider's settings with the ephemeral ones, if `inputs` lacks any.
    pub whole_settings: Option<Properties>,
    /// The inputs that are withheld from the caller, and taken to be as they are stored.
    pub assumed: Vec<String>,
    pub links: Vec<Link>,
    pub names: Names,
    pub edges: Edges,
    pub options: Sparse<Options>,
}

impl Desired {
    /// `kept` are the generated names that its object has.
    pub fn of(
        view: View,
        id: NodeId,
        assume: Assume,
        kept: &Names,
    ) -> Result<Box<Self>, InputError> {
        let node = &view.graph[id];
        let (given, resolved) = (&node.registration.options, node.options.as_ref());
        let mut evaluator = view.evaluator(id, assume, kept);
        let mut inputs = evaluator.inputs()?;
        let replacement_trigger = match &given.replacement_trigger {
            Some(trigger) => evaluator.input("replacement_trigger", trigger)?,
            None => Value::Null,
        };
        if replacement_trigger.has_unknown() && !view.rules.is_dry() {
            return Err(InputError::Invalid(Problem::UnknownTrigger));
        }
        let stored = node.entry.and_then(|id| view.journal.entry(id)).map(|it| &it.options);
        let protect_stays =
            given.protect.is_none() && stored.is_some_and(|it| it.protect && it.protect_stays);
        let options = Options {
            protect: protect_stays || resolved.is_some_and(|it| it.protect),
            protect_stays,
            newcomer: false,
            retain_on_delete: resolved.is_some_and(|it| it.retain_on_delete),
            delete_before_create: given.delete_before_create,
            creates_first: given.delete_before_replace == Some(false)
                && TerraformAddress::of(node.urn()).is_some(),
            ignore_changes: given.ignore_changes.clone(),
            replace_on_changes: given.replace_on_changes.clone(),
            replacement_trigger,
            secret_outputs: given.secret_outputs.clone(),
            import_id: given.import_id.clone(),
            timeouts: given.timeouts,
            hooks: given.hooks.clone(),
            hide_diffs: given.hide_diffs.clone(),
            extension: given.extension.clone(),
        };
        let mut links = links_of(view, id, &mut inputs, kept)?;
        let whole_settings = (!given.ephemeral_inputs.is_empty()).then(|| inputs.clone());
        ephemeral::withhold(&mut inputs, &given.ephemeral_inputs);
        links.retain(|link| !given.ephemeral_inputs.iter().any(|path| path.overlaps(&link.path)));
        Ok(Box::new(Self {
            urn: node.urn().clone(),
            kind: if let Role::Stored(kind) = node.role { kind } else { Kind::Component },
            links,
            inputs,
            whole_settings,
            names: evaluator.names,
            assumed: evaluator.assumed,
            edges: view.graph.edges_of(view.journal, id),
            options: options.into(),
        }))
    }

    /// Its entry, for an object that is yet to be made.
    pub fn new_entry(&self, cx: &Cx, id: EntryId, object: Object) -> Entry {
        Entry {
            edges: self.edges.clone(),
            links: self.links.clone(),
            options: self.options.clone(),
            names: self.names.clone().into(),
            born: cx.journal.next_version(),
            config_keys: config_keys(&cx.rules, &self.urn, &self.inputs).into(),
            ..Entry::new(id, self.urn.clone(), self.kind, object)
        }
    }

    /// The same for an object that stays.
    pub fn revised_entry(&self, cx: &Cx, old: &Entry, object: Object) -> Entry {
        let mut entry = Entry { born: old.born, ..self.new_entry(cx, old.id, object) };
        if entry.options.import_id.is_none() && old.options.import_id.is_some() {
            entry.options.import_id = old.options.import_id.clone();
        }
        entry
    }
}
