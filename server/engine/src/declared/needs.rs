//! What a node waits for.

use resmon_model::{PropertyPath, Urn};

use crate::expr::Expr;
use crate::program::{Registration, RegistrationKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub urn: Urn,
    pub via: Via,
    /// Cut out of a cycle, so neither waited for nor stored.
    pub cut: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Via {
    /// The input at `at` reads the output at `path`.
    Read {
        at: PropertyPath,
        path: PropertyPath,
        deferred: bool,
    },
    /// Feeds this input, in a way that only the program can see.
    Feed(String),
    Parent,
    Provider,
    /// If it is a component, this has yet to be widened to its children.
    DependsOn,
    /// A dependency on just this resource.
    Direct,
    DeletedWith,
    ReplaceWith,
    /// A change to the output at this path replaces the node.
    Trigger(PropertyPath),
    /// Orders this pass, and leaves no edge.
    After,
}

impl Via {
    /// The top-level input that it feeds.
    pub fn input(&self) -> Option<&str> {
        match self {
            Self::Read { at, .. } => at.first_key(),
            Self::Feed(input) => Some(input),
            _ => None,
        }
    }
}

impl Need {
    pub fn new(urn: &Urn, via: Via) -> Self {
        Self { urn: urn.clone(), via, cut: false }
    }
}

/// The needs that a registration states. It may have inherited `provider` and `deleted_with`.
pub fn needs_of(
    registration: &Registration,
    provider: Option<&Urn>,
    deleted_with: Option<&Urn>,
) -> Vec<Need> {
    let options = &registration.options;
    let mut needs = Vec::new();
    needs.extend(registration.parent.iter().map(|urn| Need::new(urn, Via::Parent)));
    needs.extend(provider.map(|urn| Need::new(urn, Via::Provider)));
    needs.extend(options.depends_on.iter().map(|urn| Need::new(urn, Via::DependsOn)));
    needs.extend(options.replace_with.iter().map(|urn| Need::new(urn, Via::ReplaceWith)));
    let triggers = options.replace_triggered_by.iter();
    needs.extend(triggers.map(|it| Need::new(&it.urn, Via::Trigger(it.path.clone()))));
    needs.extend(deleted_with.map(|urn| Need::new(urn, Via::DeletedWith)));
    for (input, urns) in &options.property_dependencies {
        needs.extend(urns.iter().map(|urn| Need::new(urn, Via::Feed(input.clone()))));
    }
    for (key, expr) in &registration.inputs {
        add_reads(&mut needs, key, expr);
    }
    if let RegistrationKind::External(id) = &registration.kind {
        add_reads(&mut needs, "id", id);
    }
    if let Some(trigger) = &options.replacement_trigger {
        add_reads(&mut needs, "replacement_trigger", trigger);
    }
    needs
}

fn add_reads(needs: &mut Vec<Need>, key: &str, expr: &Expr) {
    if let Expr::Literal(_) = expr {
        return;
    }
    expr.for_each_leaf(&mut PropertyPath::key(key), &mut |at, leaf| {
        for (reference, deferred) in leaf.references() {
            let via = Via::Read { at: at.clone(), path: reference.path.clone(), deferred };
            needs.push(Need::new(&reference.urn, via));
        }
    });
}
