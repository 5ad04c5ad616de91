//! What the resources behind a replacement will be given, before the program has declared them.
//!
//! A program that awaits the new object's outputs cannot say so until the old one is deleted. So a
//! silent dry pass runs beside this one, in which every replacement creates first.

use std::collections::HashMap;

use resmon_model::{EntryId, Properties, Urn};

use super::Pass;
use super::knowledge::TakenOver;
use super::node::NodeId;
use crate::{Diagnostic, Registration, RegistrationKind};

#[derive(Clone, Default)]
pub(crate) struct Forecast {
    /// The stored resources that the program declared.
    pub planned: HashMap<EntryId, Planned>,
    pub objects: TakenOver,
    /// The first error, which may have kept others from being declared.
    pub failure: Option<Diagnostic>,
}

#[derive(Clone)]
pub(crate) struct Planned {
    pub inputs: Properties,
    pub needs: Vec<Urn>,
    pub veto: Option<Veto>,
    /// Its provider can give it those inputs in place.
    pub survives: bool,
}

/// Why a resource may not be deleted ahead of its replacement.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Veto {
    CreatesFirst,
    /// Or read: either way, nothing would make it again.
    Imported,
    /// It is dropped, and its object is imported or read under another name.
    TakenOver,
}

impl Veto {
    pub fn of(Registration { kind, options, .. }: &Registration) -> Option<Self> {
        if options.import_id.is_some() || matches!(kind, RegistrationKind::External(_)) {
            Some(Self::Imported)
        } else {
            (options.delete_before_replace == Some(false)).then_some(Self::CreatesFirst)
        }
    }
}

impl Pass {
    pub(super) fn is_forecast(&self) -> bool {
        self.forecast.is_some()
    }

    pub(super) fn note_planned(
        &mut self,
        id: NodeId,
        entry: EntryId,
        inputs: &Properties,
        survives: bool,
    ) {
        let Some(forecast) = &mut self.forecast else { return };
        let node = &self.nodes[id];
        let planned = Planned {
            inputs: inputs.clone(),
            needs: node.needs.iter().map(|need| need.urn.clone()).collect(),
            veto: Veto::of(&node.registration),
            survives,
        };
        forecast.planned.insert(entry, planned);
    }
}
