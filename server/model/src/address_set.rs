//! Any number of Terraform addresses, to find those that contain an instance without trying each.

use std::collections::HashMap;

use crate::{InstanceKey, ResourceMode, TerraformAddress};

/// A tree, with a level for each step of an address.
#[derive(Clone, Default)]
pub(crate) struct AddressSet {
    /// The numbers of the addresses that end here.
    ending: Vec<usize>,
    next: HashMap<(Name, InstanceKey), AddressSet>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Module(String),
    Resource(ResourceMode, String, String),
}

impl AddressSet {
    pub fn is_empty(&self) -> bool {
        self.next.is_empty()
    }

    pub fn add(&mut self, address: &TerraformAddress, number: usize) {
        let end = steps(address).fold(self, |level, step| level.next.entry(step).or_default());
        end.ending.push(number);
    }

    /// The numbers of those that [contain](TerraformAddress::contains) `instance`, perhaps twice.
    pub fn containing(&self, instance: &TerraformAddress) -> Vec<usize> {
        let (mut found, mut levels) = (Vec::new(), vec![self]);
        for (name, key) in steps(instance) {
            let mut deeper = Vec::new();
            for level in levels {
                let with = |key: &InstanceKey| level.next.get(&(name.clone(), key.clone()));
                let any = with(&InstanceKey::Any).filter(|_| key != InstanceKey::Any);
                deeper.extend(with(&key).into_iter().chain(any));
                found.extend(with(&InstanceKey::None).into_iter().flat_map(|it| &it.ending));
            }
            found.extend(deeper.iter().flat_map(|it| &it.ending));
            levels = deeper;
        }
        found
    }
}

fn steps(address: &TerraformAddress) -> impl Iterator<Item = (Name, InstanceKey)> {
    let modules = address.modules.iter().map(|it| (Name::Module(it.name.clone()), it.key.clone()));
    modules.chain(
        address.resource.iter().map(|it| {
            (Name::Resource(it.mode, it.type_name.clone(), it.name.clone()), it.key.clone())
        }),
    )
}
