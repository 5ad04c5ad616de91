//! One execution of a program: what it sends, given the answers that it has had.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use resmon_engine::{
    Answer, End, Expr, Inputs, ProgramMessage, Registration, RegistrationKind, RequestId, Source,
    Unanswered,
};
use resmon_model::{Properties, Urn, Value};

use crate::program::{Program, read, stack};

pub struct Execution {
    awaits_each: bool,
    stays: bool,
    preamble: Vec<ProgramMessage>,
    /// Each with the resource whose id it waits for in a callback.
    unsent: Vec<(Registration, Option<Urn>)>,
    /// By request.
    asked: Vec<Urn>,
    /// `None` for what failed.
    answers: HashMap<Urn, Option<Properties>>,
    idle: bool,
    ended: bool,
    /// How many messages it gets out before it crashes.
    pub lifetime: usize,
}

impl Execution {
    pub fn new(program: &Program, random: &mut Rng) -> Self {
        let things = (1..).zip(&program.things).map(|(line, it)| {
            (program.registration(line, it), it.inside.as_ref().map(|name| program.urn(name)))
        });
        let mut unsent: Vec<_> =
            things.chain(program.structure().into_iter().map(|it| (it, None))).collect();
        if program.awaits_each {
            let slots: Vec<_> =
                unsent.iter_mut().flat_map(|(registration, _)| slots_for(registration)).collect();
            unsent.extend(slots.into_iter().map(|slot| (slot, None)));
        }
        random.shuffle(&mut unsent);
        let preamble = program.preamble.iter().rev().cloned().collect();
        let (asked, answers) = Default::default();
        Self {
            awaits_each: program.awaits_each,
            stays: program.stays,
            preamble,
            unsent,
            asked,
            answers,
            idle: false,
            ended: false,
            lifetime: usize::MAX,
        }
    }

    pub fn hear(&mut self, request: RequestId, answer: Result<Answer, Unanswered>) {
        let outputs = match answer {
            Ok(Answer::Resource { object, .. }) => Some(object.outputs.clone()),
            Ok(Answer::Value(id)) => Some(Properties::from([("id".into(), id)])),
            _ => None,
        };
        assert!(
            self.answers.insert(self.asked[request.0 as usize].clone(), outputs).is_none(),
            "answered twice"
        );
        self.idle = false;
    }

    pub fn has_more(&self) -> bool {
        !self.ended && !self.idle
    }

    pub fn next(&mut self) -> ProgramMessage {
        self.lifetime = self.lifetime.saturating_sub(1);
        if self.lifetime == 0 {
            self.ended = true;
            return ProgramMessage::End(End::Failed("planted program failure".into()));
        }
        if let Some(message) = self.preamble.pop() {
            return message;
        }
        if let Some(index) = self
            .unsent
            .iter()
            .rposition(|(registration, gate)| self.is_ready(registration, gate.as_ref()))
        {
            let (mut registration, _) = self.unsent.remove(index);
            let request = self.awaits_each.then(|| {
                self.resolve(&mut registration);
                self.ask(&registration.urn)
            });
            return ProgramMessage::Register(Arc::new(registration), request);
        }
        let mut gates = self.unsent.iter().filter_map(|(_, gate)| gate.clone());
        if let Some(gate) = gates.find(|gate| !self.awaits_each && !self.asked.contains(gate)) {
            return ProgramMessage::Await {
                request: self.ask(&gate),
                value: read(gate, "id"),
                source: None,
            };
        }
        if self.answers.len() < self.asked.len() {
            self.idle = true;
            return ProgramMessage::Idle { answers: self.answers.len() as u64 };
        }
        self.ended = true;
        // A Pulumi program cannot tell of the callbacks that did not run.
        let skipped = self.unsent.iter().filter(|_| !self.awaits_each);
        let skipped_callbacks = skipped
            .map(|_| Source { file: String::from("callback").into(), ..Source::default() })
            .collect();
        // Things with such names stand for the instances of a `for_each`.
        let undecided = Vec::from_iter(
            self.unsent
                .iter()
                .any(|(it, _)| it.urn.name().starts_with("each-"))
                .then(|| "each-*".into()),
        );
        ProgramMessage::End(End::Succeeded {
            skipped_callbacks,
            depends_on_pass: false,
            undecided,
            stays: self.stays,
        })
    }

    fn ask(&mut self, about: &Urn) -> RequestId {
        self.asked.push(about.clone());
        RequestId(self.asked.len() as u64 - 1)
    }

    fn is_ready(&self, registration: &Registration, gate: Option<&Urn>) -> bool {
        let outputs = |urn: &Urn| self.answers.get(urn).and_then(Option::as_ref);
        let open = gate.is_none_or(|gate| {
            outputs(gate).and_then(|outputs| outputs.get("id")).is_some_and(|id| !id.has_unknown())
        });
        let options = &registration.options;
        let ordered = registration
            .parent
            .iter()
            .chain(&options.replace_with)
            .chain(&options.deleted_with)
            .chain(&options.providers)
            .cloned();
        open && (!self.awaits_each
            || ordered
                .chain(registration.inputs.values().flat_map(sources))
                .all(|urn| outputs(&urn).is_some()))
    }

    fn resolve(&self, registration: &mut Registration) {
        for (key, expr) in registration.inputs.iter_mut() {
            registration.options.property_dependencies.insert(key.clone(), sources(expr));
            *expr = self.resolved(expr);
        }
    }

    fn resolved(&self, expr: &Expr) -> Expr {
        let literal = |expr| {
            if let Expr::Literal(value) = self.resolved(expr) { value } else { unreachable!() }
        };
        match expr {
            Expr::Reference(it) => it
                .path
                .get(self.answers[&it.urn].as_ref().unwrap())
                .unwrap_or(Value::Unknown)
                .into(),
            Expr::List(items) => Value::List(items.iter().map(literal).collect()).into(),
            other => other.clone(),
        }
    }
}

fn sources(expr: &Expr) -> Vec<Urn> {
    match expr {
        Expr::Reference(reference) => vec![reference.urn.clone()],
        Expr::List(items) => items.iter().flat_map(sources).collect(),
        _ => Vec::new(),
    }
}

/// Swaps a registration's deferred links for tokens, and returns the slots and fills behind them.
fn slots_for(registration: &mut Registration) -> Vec<Registration> {
    let mut added = Vec::new();
    let Some(Expr::List(links)) = registration.inputs.get_mut("links") else { return added };
    for link in links {
        let Expr::Deferred { value, initial } = link.clone() else { continue };
        let name = format!("{}-{}", registration.urn.name(), sources(&value)[0].name());
        let pseudo = |kind, inputs| {
            Registration::new(
                stack().urn(None, kind, &name).unwrap(),
                RegistrationKind::Managed,
                inputs,
            )
        };
        let slot = pseudo("resmon:index:Slot", Inputs::from([("initial".into(), *initial)]));
        *link = read(slot.urn.clone(), "token");
        added.extend([
            slot,
            pseudo(
                "resmon:index:Fill",
                Inputs::from([("slot".into(), link.clone()), ("value".into(), *value)]),
            ),
        ]);
    }
    added
}
