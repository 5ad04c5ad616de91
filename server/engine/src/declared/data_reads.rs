//! What a configuration's data sources have answered. Terraform applies the values that it planned
//! with, and a second read could bring a change that the preview did not show.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::Urn;

use crate::base::rules::{Purpose, Rules};
use crate::findings::{DataRead, Findings};
use crate::options::Mode;

#[derive(Default)]
pub struct DataReads {
    earlier: Arc<HashMap<Urn, DataRead>>,
    /// Those that this pass has gone by. It leaves out what it puts off until the apply.
    used: HashMap<Urn, DataRead>,
}

impl DataReads {
    pub fn new(rules: &Rules, findings: &Findings) -> Self {
        // A survey also reads what a preview would put off.
        if !rules.is_dry() && rules.options().mode == Mode::Apply {
            return Self::default();
        }
        Self { earlier: findings.data_reads.clone(), used: HashMap::new() }
    }

    pub fn earlier(&self, urn: &Urn) -> Option<&DataRead> {
        self.earlier.get(urn)
    }

    pub fn note(&mut self, urn: Urn, read: DataRead) {
        self.used.insert(urn, read);
    }

    pub fn hand_on(self, purpose: Purpose) -> Arc<HashMap<Urn, DataRead>> {
        if purpose == Purpose::Apply { self.earlier } else { Arc::new(self.used) }
    }
}
