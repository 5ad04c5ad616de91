//! Slot and Fill: deferred links for programs whose SDK holds a registration back until its inputs
//! resolve. A slot answers with a token, and wherever that turns up in inputs it is read as a link
//! to the value that a Fill brings later.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::{Kind, Properties, PropertyPath, State, Urn, Value};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::rules::Purpose;
use crate::base::scheduler::{Scheduler, Signal};
use crate::cycles::rounds::Cycles;
use crate::cycles::tokens::{has_token_in_key, token_of, with_links};
use crate::declared::graph::{Graph, Internal};
use crate::declared::node::{Node, Outputs, Role};
use crate::expr::{Expr, Inputs, Reference};
use crate::ids::NodeId;
use crate::program::{Registration, RegistrationKind};

#[derive(Default)]
pub struct Slots {
    by_token: HashMap<String, Slot>,
}

struct Slot {
    node: NodeId,
    initial: Value,
    /// The node that holds its value, from the moment that it is filled.
    filled: Urn,
    holders: Vec<NodeId>,
    is_used: bool,
    fill: Option<Fill>,
}

struct Fill {
    node: NodeId,
    /// The holders that it has yet to see updated, last first.
    unlinked: Vec<NodeId>,
    /// The next of those has been told to update.
    is_relinking: bool,
}

pub enum Filling {
    /// The fill's step begins again after this.
    Wait(Signal),
    Done(Outputs),
}

impl Slots {
    pub fn is_empty(&self) -> bool {
        self.by_token.is_empty()
    }

    pub fn holders_and_fills(&self) -> impl Iterator<Item = (&[NodeId], Option<NodeId>)> {
        self.by_token.values().map(|slot| (&slot.holders[..], slot.fill.as_ref().map(|it| it.node)))
    }

    /// Whether it has taken the value of each slot that it holds.
    pub fn are_filled_for(&self, graph: &Graph, holder: NodeId) -> bool {
        let mut held = self.holders_and_fills().filter(|(holders, _)| holders.contains(&holder));
        held.all(|(_, fill)| fill.is_some_and(|fill| graph[fill].outputs().is_some()))
    }

    /// Returns the slot's outputs.
    pub fn open(
        &mut self,
        state: &State,
        graph: &Graph,
        id: NodeId,
        mut inputs: Properties,
    ) -> Outputs {
        let urn = graph[id].urn();
        let slot = Slot {
            node: id,
            initial: inputs.get("initial").cloned().unwrap_or_default(),
            filled: graph.internal_urn(Internal::Filled, urn.address()),
            holders: Vec::new(),
            is_used: false,
            fill: None,
        };
        let token = token_of(state, urn);
        self.by_token.insert(token.clone(), slot);
        inputs.insert("token".into(), token.into());
        Outputs::of(inputs)
    }

    /// Turns the tokens in a node's inputs into links.
    pub fn link_tokens(&mut self, id: NodeId, node: &mut Node) -> Result<(), Problem> {
        if self.by_token.is_empty() || node.is(Kind::Component) {
            return Ok(());
        }
        let given = &node.registration.inputs;
        for (key, expr) in given {
            if matches!(expr, Expr::Literal(value) if has_token_in_key(value)) {
                return Err(Problem::TokenInKey(key.clone()));
            }
        }
        let mut tokens = Vec::new();
        let mut link_for = |token: &str| {
            let link = self.by_token.get(token)?.link();
            tokens.push(token.to_owned());
            Some(link)
        };
        let rewrite = |(key, expr): (&String, &Expr)| match expr {
            Expr::Literal(value) if node.role != Role::Fill || key != "slot" => {
                (key.clone(), with_links(value, &mut link_for))
            }
            other => (key.clone(), other.clone()),
        };
        let inputs: Inputs = given.iter().map(rewrite).collect();
        if tokens.is_empty() {
            return Ok(());
        }
        Arc::make_mut(&mut node.registration).inputs = inputs;
        for token in tokens {
            let Some(slot) = self.by_token.get_mut(&token) else { continue };
            slot.is_used = true;
            // Nothing waits for an export, so that can simply wait for the fill. For a resource
            // it is a link even if the fill came first, which next time it may not.
            if node.is_stored() && slot.holders.last() != Some(&id) {
                slot.holders.push(id);
                node.cut.get_or_insert_default().insert(slot.filled.clone());
            }
        }
        Ok(())
    }

    fn filled_by(&mut self, inputs: &Properties) -> Result<&mut Slot, Problem> {
        let token = inputs.get("slot").and_then(Value::as_str).unwrap_or_default();
        self.by_token.get_mut(token).ok_or(Problem::NotAToken)
    }

    /// On a fill's first turn, adds the node that is to hold its value, and returns it.
    pub fn begin_fill(
        &mut self,
        graph: &mut Graph,
        id: NodeId,
        inputs: &Properties,
    ) -> Result<Option<NodeId>, Problem> {
        let slot = self.filled_by(inputs)?;
        match &slot.fill {
            Some(fill) if fill.node == id => return Ok(None),
            Some(_) => return Err(Problem::SlotFilledTwice(graph[slot.node].label())),
            None => {}
        }
        let unlinked = slot.holders.iter().rev().copied().collect();
        slot.fill = Some(Fill { node: id, unlinked, is_relinking: false });
        let registration =
            Registration::new(slot.filled.clone(), RegistrationKind::Local, Inputs::new());
        let filled = Node::new(Arc::new(registration), Role::Local, None);
        Ok(Some(graph.add(Node { needs: graph[id].needs.clone(), ..filled })))
    }

    /// Has the holders take the real value, one at a time.
    pub fn update_holders(
        &mut self,
        scheduler: &mut Scheduler,
        graph: &mut Graph,
        cycles: &mut Cycles,
        mut inputs: Properties,
    ) -> Fallible<Filling> {
        let Slot { holders, fill: Some(fill), .. } = self.filled_by(&inputs)? else {
            return Err(Problem::NotAToken.into());
        };
        while let Some(&id) = fill.unlinked.last() {
            let holder = &graph[id];
            if holder.has_failed() {
                return Err(Failure::Skipped);
            }
            if holder.outputs().is_some() && !cycles.is_relinking(id) {
                if std::mem::take(&mut fill.is_relinking) {
                    fill.unlinked.pop();
                    continue;
                }
                fill.is_relinking = true;
                cycles.relink(scheduler, id);
            }
            return Ok(Filling::Wait(Signal::Node(holder.urn().clone())));
        }
        let final_outputs = |id: &NodeId| {
            let Outputs { object, partial } = graph[*id].outputs()?;
            let value = if *partial { Value::Unknown } else { Value::Map(object.outputs.clone()) };
            Some((graph[*id].urn().name().to_owned(), value))
        };
        inputs.insert(
            "outputs".into(),
            Value::Map(holders.iter().filter_map(final_outputs).collect()),
        );
        let entries = Vec::from_iter(holders.iter().filter_map(|id| graph[*id].entry));
        graph[fill.node].edge_targets = entries.into();
        Ok(Filling::Done(Outputs::of(inputs)))
    }

    /// Reports the slots that a program which has ended has not both used and filled.
    pub fn report_unfinished(&self, cx: &mut Cx, graph: &Graph) {
        let mut slots: Vec<&Slot> =
            self.by_token.values().filter(|slot| !slot.is_used || slot.fill.is_none()).collect();
        slots.sort_unstable_by_key(|slot| slot.node);
        for slot in slots {
            let node = &graph[slot.node];
            let problem = match slot.fill {
                None => Problem::SlotNeverFilled(node.label()),
                Some(_) => Problem::SlotUnused(node.label()),
            };
            // In a dry pass the rest may sit in a callback that is waiting for a real value.
            match cx.rules.purpose {
                Purpose::Apply => cx.abort(node.error(problem)),
                Purpose::Preview => cx.report.diagnose(node.warning(problem)),
                Purpose::Survey | Purpose::Forecast => {}
            }
        }
    }
}

impl Slot {
    fn link(&self) -> Expr {
        let value = Reference {
            urn: self.filled.clone(),
            path: PropertyPath::key("value"),
            optional: true,
        };
        let (value, initial) = (Expr::Reference(value), Expr::from(self.initial.clone()));
        Expr::Deferred { value: Box::new(value), initial: Box::new(initial) }
    }
}
