//! Terraform addresses that take in more than they say. `aws_db.a` stands for every instance in a
//! target, but for at most one where Terraform would replace or taint it.

use crate::{InstanceKey, TerraformAddress, Urn, UrnPattern, UrnPatterns};

/// Those among some patterns that end in a module or a block, and not in an instance or `[*]`.
pub struct LooseAddresses {
    texts: Vec<String>,
    modules: UrnPatterns,
    blocks: UrnPatterns,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{pattern}` is not one instance: name one, such as `{instance}`{}", self.way_to_all())]
pub struct NotOneInstance {
    pattern: String,
    instance: String,
}

impl NotOneInstance {
    fn way_to_all(&self) -> String {
        match self.pattern.ends_with(']') {
            true => String::new(),
            false => format!(", or say `{}[*]` for all", self.pattern),
        }
    }
}

impl LooseAddresses {
    pub fn among(patterns: &[String]) -> Self {
        let (mut modules, mut blocks) = (Vec::new(), Vec::new());
        for text in patterns {
            let Some(address) = TerraformAddress::parse(text) else { continue };
            match (address.resource, address.modules.last()) {
                (Some(it), _) if it.key == InstanceKey::None => blocks.push(text.clone()),
                (None, Some(it)) if it.key != InstanceKey::Any => modules.push(text.clone()),
                _ => {}
            }
        }
        Self {
            modules: UrnPatterns::new(&modules),
            blocks: UrnPatterns::new(&blocks),
            texts: [modules, blocks].concat(),
        }
    }

    /// Fails if one of them takes in this resource without naming it.
    pub fn check(&self, urn: &Urn) -> Result<(), NotOneInstance> {
        if self.texts.is_empty() {
            return Ok(());
        }
        let Some(step) = TerraformAddress::of(urn).and_then(|it| it.resource) else {
            return Ok(());
        };
        if !(self.modules.matches(urn) || step.key != InstanceKey::None && self.blocks.matches(urn))
        {
            return Ok(());
        }
        match self.texts.iter().find(|text| UrnPattern::new(text).contains(urn)) {
            Some(text) => {
                Err(NotOneInstance { pattern: text.clone(), instance: urn.name().into() })
            }
            None => Ok(()),
        }
    }
}
