//! Slot and Fill: deferred links for programs whose SDK holds a registration back until its inputs
//! resolve. A slot answers with a token, and wherever that turns up in inputs it is read as a link
//! to the value that a Fill brings later.

use std::sync::Arc;

use resmon_model::{Kind, Object, Properties, PropertyPath, Urn, Value};

use crate::pass::node::{NodeId, Outputs, Phase, Role};
use crate::pass::report::{Fallible, Trouble};
use crate::pass::{Pass, Signal};
use crate::{Diagnostic, Expr, Inputs, PassKind, Reference, Registration, RegistrationKind, seed};

const TOKEN_PREFIX: &str = "resmon-slot-";
const TOKEN_DIGITS: usize = 32;

pub(super) struct Slot {
    node: NodeId,
    initial: Value,
    /// The node that holds its value, from the moment that it is filled.
    filled: Urn,
    holders: Vec<NodeId>,
    used: bool,
    fill: Option<NodeId>,
    /// The holders that the fill has yet to see updated.
    unlinked: Vec<NodeId>,
    /// Whether the last of those has been told to update.
    asked: bool,
}

impl Pass {
    pub(in crate::pass) fn open_slot(&mut self, id: NodeId) -> Fallible {
        let Some(mut values) = self.plain_inputs(id)? else { return Ok(()) };
        let urn = self.nodes[id].urn();
        let token = format!(
            "{TOKEN_PREFIX}{}",
            &hex::encode(seed::digest(&self.journal, &["slot", urn.as_str()]))[..TOKEN_DIGITS]
        );
        let (initial, filled) = (
            values.get("initial").cloned().unwrap_or_default(),
            self.internal_urn("Filled", urn.address()),
        );
        let slot = Slot {
            node: id,
            initial,
            filled,
            holders: Vec::new(),
            used: false,
            fill: None,
            unlinked: Vec::new(),
            asked: false,
        };
        self.cycles.slots.insert(token.clone(), slot);
        values.insert("token".into(), token.into());
        self.finish(id, Outputs::of(values));
        Ok(())
    }

    /// A holder's outputs for the program. A preview hides the links that a fill is going to change,
    /// so that it shows what the apply's next pass will make of them.
    pub(in crate::pass) fn without_placeholders(
        &mut self,
        id: NodeId,
        object: &Arc<Object>,
    ) -> Arc<Object> {
        let mut object = object.clone();
        let holder = self
            .live_entry(id)
            .filter(|holder| self.kind == PassKind::Preview && !holder.links.is_empty());
        let Some(holder) = holder else { return object };
        let restless = self.knowledge.restless.contains(&holder.urn);
        let changing: Vec<_> =
            holder.links.iter().filter(|link| restless || link.value == link.initial).collect();
        for link in changing.iter().filter(|link| link.path.get(&holder.object.outputs).is_some()) {
            link.path.set(&mut Arc::make_mut(&mut object).outputs, Some(Value::Unknown));
        }
        self.member(id).blurred = changing.len() == holder.links.len();
        object
    }

    /// Turns the tokens in a node's inputs into links.
    pub(in crate::pass) fn substitute_tokens(&mut self, id: NodeId) -> Fallible {
        let node = &self.nodes[id];
        if self.cycles.slots.is_empty() || node.is(Kind::Component) {
            return Ok(());
        }
        let mut has_token_key = |value: &Value| matches!(value, Value::Map(map) if map.keys().any(|key| key.contains(TOKEN_PREFIX)));
        let mut inputs = node.registration.inputs.iter();
        if let Some((key, _)) = inputs
            .find(|(_, expr)| matches!(expr, Expr::Literal(value) if value.any(&mut has_token_key)))
        {
            return Err(Diagnostic::error(format!(
                "`{key}` has a slot's token in a key, but a token can stand only in a value"
            ))
            .into());
        }
        let mut tokens = Vec::new();
        let mut rewrite = |(key, expr): (&String, &Expr)| match expr {
            Expr::Literal(value) if node.role != Role::Fill || key != "slot" => {
                (key.clone(), self.linked(value, &mut tokens))
            }
            other => (key.clone(), other.clone()),
        };
        let inputs: Inputs = node.registration.inputs.iter().map(&mut rewrite).collect();
        if tokens.is_empty() {
            return Ok(());
        }
        // Nothing waits for an export, so it can simply wait for the fill.
        let holds = node.is_stored();
        Arc::make_mut(&mut self.nodes[id].registration).inputs = inputs;
        for token in tokens {
            let Some(slot) = self.cycles.slots.get_mut(&token) else { continue };
            slot.used = true;
            // It is a link even if the fill came first, which next time it may not.
            if holds && slot.holders.last() != Some(&id) {
                slot.holders.push(id);
                let filled = slot.filled.clone();
                self.member(id).cut.insert(filled);
            }
        }
        Ok(())
    }

    fn linked(&self, value: &Value, tokens: &mut Vec<String>) -> Expr {
        match value {
            _ if !value.any(
                &mut |it| matches!(it, Value::String(text) if text.contains(TOKEN_PREFIX)),
            ) =>
            {
                value.clone().into()
            }
            Value::List(items) => {
                Expr::List(items.iter().map(|item| self.linked(item, tokens)).collect())
            }
            Value::Map(map) => Expr::Map(
                map.iter().map(|(key, item)| (key.clone(), self.linked(item, tokens))).collect(),
            ),
            Value::Secret(inner) => Expr::Secret(Box::new(self.linked(inner, tokens))),
            Value::String(text) => self.linked_text(text, tokens),
            other => other.clone().into(),
        }
    }

    fn linked_text(&self, text: &str, tokens: &mut Vec<String>) -> Expr {
        let (mut parts, mut done) = (Vec::new(), 0);
        for (start, _) in text.match_indices(TOKEN_PREFIX) {
            let end = start + TOKEN_PREFIX.len() + TOKEN_DIGITS;
            let Some((token, slot)) =
                text.get(start..end).and_then(|token| self.cycles.slots.get_key_value(token))
            else {
                continue;
            };
            let value = Expr::Reference(Reference {
                urn: slot.filled.clone(),
                path: PropertyPath::key("value"),
                optional: true,
            });
            let link = Expr::Deferred {
                value: Box::new(value),
                initial: Box::new(slot.initial.clone().into()),
            };
            tokens.push(token.clone());
            // On its own, a token stands for a value of any type.
            if token == text {
                return link;
            }
            parts.extend([Value::from(&text[done..start]).into(), link]);
            done = end;
        }
        parts.push(Value::from(&text[done..]).into());
        Expr::Concat(parts)
    }

    pub(in crate::pass) fn fill_slot(&mut self, id: NodeId) -> Fallible {
        let Some(mut values) = self.plain_inputs(id)? else { return Ok(()) };
        let token = values.get("slot").and_then(Value::as_str).unwrap_or_default().to_owned();
        let Some(slot) = self.cycles.slots.get_mut(&token) else {
            return Err(Diagnostic::error("its input `slot` is not the token of a slot")
                .hint("pass the slot's `token` output as it is")
                .into());
        };
        if slot.fill.is_none() {
            (slot.fill, slot.unlinked) = (Some(id), slot.holders.iter().rev().copied().collect());
            let registration =
                Registration::new(slot.filled.clone(), RegistrationKind::Local, Inputs::new());
            let filled = self.nodes.add(Arc::new(registration), Role::Local, None);
            self.nodes[filled].needs = self.nodes[id].needs.clone();
            self.finish(filled, Outputs::of(values.clone()));
        } else if slot.fill != Some(id) {
            let slot = slot.node;
            return Err(Diagnostic::error(format!(
                "the slot {} is filled twice",
                self.nodes[slot].label()
            ))
            .into());
        }
        if !self.update_holders(id, &token)? {
            return Ok(());
        }
        let holders: Vec<_> =
            self.cycles.slots[&token].holders.iter().map(|holder| &self.nodes[*holder]).collect();
        let finals = holders.iter().filter_map(|it| Some((it.label(), it.outputs()?)));
        let finals: Properties = finals
            .map(|(name, it)| {
                (
                    name,
                    if it.partial { Value::Unknown } else { Value::Map(it.object.outputs.clone()) },
                )
            })
            .collect();
        self.nodes[id].stands_for = holders.iter().filter_map(|holder| holder.entry).collect();
        values.insert("outputs".into(), Value::Map(finals));
        self.finish(id, Outputs::of(values));
        Ok(())
    }

    /// Returns whether all are updated. If not, the fill has been set to wait.
    fn update_holders(&mut self, fill: NodeId, token: &str) -> Fallible<bool> {
        while let Some((holder, asked)) =
            self.cycles.slots.get(token).and_then(|slot| Some((*slot.unlinked.last()?, slot.asked)))
        {
            let ready = match self.nodes[holder].phase {
                Phase::Failed => return Err(Trouble::Withdrawn),
                Phase::Done(_) => !self.is_relinking(holder),
                _ => false,
            };
            if let Some(slot) = self.cycles.slots.get_mut(token).filter(|_| ready) {
                slot.asked = !asked;
                if asked {
                    slot.unlinked.pop();
                    continue;
                }
                self.relink(holder);
            }
            self.park(fill, Signal::Node(self.nodes[holder].urn().clone()));
            return Ok(false);
        }
        Ok(true)
    }

    /// Call this once the program has ended.
    pub(in crate::pass) fn check_slots(&mut self) {
        let mut slots: Vec<(NodeId, bool)> = (self.cycles.slots.values())
            .filter(|slot| !slot.used || slot.fill.is_none())
            .map(|slot| (slot.node, slot.fill.is_some()))
            .collect();
        slots.sort_unstable();
        let excused = self.program.casualties;
        for (id, filled) in slots.into_iter().filter(|_| !excused) {
            let node = &self.nodes[id];
            let error = match filled {
                false => Diagnostic::error(format!("the slot {} is never filled", node.label()))
                    .hint("add a Fill with its token and the real value"),
                true => Diagnostic::error(format!(
                    "the token of the slot {} is in no input",
                    node.label()
                ))
                .hint(
                    "pass the token on unchanged: once it is encoded or cut up, it cannot be found",
                ),
            };
            let error = error.about(node.urn()).at(node.registration.source.clone());
            // In a dry pass the rest may sit in a callback that is waiting for a real value.
            match self.kind {
                PassKind::Apply => self.abort(error),
                PassKind::Preview => {
                    self.diagnose(Diagnostic { severity: crate::Severity::Warning, ..error })
                }
                PassKind::Survey => {}
            }
        }
    }
}
