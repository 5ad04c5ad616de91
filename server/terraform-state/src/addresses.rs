//! An address for every object, also for one that an SDK's program has named as it liked.

use std::collections::{BTreeMap, HashSet};

use resmon_model::{InstanceKey, ResourceMode, ResourceStep, TerraformAddress, Urn};

/// The address without its keys.
pub fn block_of(address: &TerraformAddress) -> TerraformAddress {
    let mut block = address.clone();
    block.modules.iter_mut().for_each(|step| step.key = InstanceKey::None);
    block.resource.iter_mut().for_each(|step| step.key = InstanceKey::None);
    block
}

/// A resource that is named by an address keeps it. No two get the same.
pub fn assign<'a>(urns: impl Iterator<Item = &'a Urn>) -> BTreeMap<&'a Urn, TerraformAddress> {
    let mut urns = Vec::from_iter(urns);
    urns.sort_unstable();
    urns.dedup();
    let (mut assigned, mut taken) = (BTreeMap::new(), HashSet::new());
    for urn in &urns {
        if let Some(address) = own_address(urn).filter(|it| taken.insert(it.clone())) {
            assigned.insert(*urn, address);
        }
    }
    let mut blocks: HashSet<_> = taken.iter().map(block_of).collect();
    // How many have wanted each name, so that many namesakes do not all count up from the start.
    let mut counts = BTreeMap::new();
    urns.retain(|urn| !assigned.contains_key(urn));
    // Those whose names need no change choose first.
    urns.sort_by_key(|urn| identifier(urn.name()) != urn.name());
    for urn in urns {
        let type_name = urn.type_token().rsplit(':').next().unwrap_or_default();
        let stem = identifier(urn.name());
        let count = counts.entry((type_name, stem.clone())).or_insert(0);
        let address = loop {
            *count += 1;
            let name = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            let (mode, key) = (ResourceMode::Managed, InstanceKey::None);
            let resource = Some(ResourceStep { mode, type_name: type_name.into(), name, key });
            let address = TerraformAddress { modules: Vec::new(), resource };
            if blocks.insert(address.clone()) {
                break address;
            }
        };
        assigned.insert(urn, address);
    }
    assigned
}

/// The address of one managed object that a resource is named by, if it is.
pub fn own_address(urn: &Urn) -> Option<TerraformAddress> {
    let address = TerraformAddress::of(urn)?;
    let resource = address.resource.as_ref()?;
    let modules = address.modules.iter().map(|step| (&step.name, &step.key));
    let is_sound = modules.chain([(&resource.name, &resource.key)]).all(|(name, key)| {
        *key != InstanceKey::Any && !name.starts_with(|c: char| c.is_ascii_digit() || c == '-')
    });
    (is_sound && resource.mode == ResourceMode::Managed).then_some(address)
}

/// The nearest name that HCL allows.
pub fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        plain
    } else {
        format!("_{plain}")
    }
}
