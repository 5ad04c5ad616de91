//! From a file's dependencies between blocks to edges between objects.

use std::collections::HashMap;

use resmon_model::{EntryId, InstanceKey, ModuleStep, TerraformAddress};

use crate::addresses::block_of;
use crate::graph::break_cycles;

/// A dependency on more objects than this goes through a join.
const MOST_UNJOINED: usize = 8;

pub struct Listed {
    pub id: EntryId,
    pub address: TerraformAddress,
    /// Without keys.
    pub dependencies: Vec<TerraformAddress>,
}

#[derive(Default)]
pub struct Expanded {
    /// Of each object, in the order given.
    pub dependencies: Vec<Vec<EntryId>>,
    /// Each with its block and its members.
    pub joins: Vec<(EntryId, TerraformAddress, Vec<EntryId>)>,
}

/// The objects of one block that are inside one instance of a module, or of the root.
#[derive(Default)]
struct Group {
    members: Vec<EntryId>,
    join: Option<EntryId>,
}

/// The objects' ids must ascend. `new_id` numbers the joins.
pub fn expand(objects: &[Listed], mut new_id: impl FnMut() -> EntryId) -> Expanded {
    let mut blocks = HashMap::new();
    let mut groups: HashMap<(usize, &[ModuleStep]), Group> = HashMap::new();
    let mut own = Vec::with_capacity(objects.len());
    for Listed { id, address, .. } in objects {
        let next = blocks.len();
        let block = *blocks.entry(block_of(address)).or_insert(next);
        own.push(block);
        for depth in 0..=address.modules.len() {
            groups.entry((block, &address.modules[..depth])).or_default().members.push(*id);
        }
    }

    // A file keeps the dependencies of older configurations, which together may form a cycle.
    let mut allowed = vec![Vec::new(); blocks.len()];
    for (object, block) in objects.iter().zip(&own) {
        allowed[*block].extend(object.dependencies.iter().filter_map(|it| blocks.get(it)));
    }
    for targets in &mut allowed {
        targets.sort_unstable();
        targets.dedup();
    }
    break_cycles(&mut allowed);

    let mut expanded = Expanded::default();
    for (object, own) in objects.iter().zip(own) {
        let mut ids = Vec::new();
        for dependency in &object.dependencies {
            let block = blocks.get(dependency).filter(|it| allowed[own].binary_search(it).is_ok());
            let group = block.map(|block| (*block, shared_modules(&object.address, dependency)));
            let Some(group) = group.and_then(|key| groups.get_mut(&key)) else { continue };
            if group.members.len() <= MOST_UNJOINED {
                ids.extend(&group.members);
                continue;
            }
            ids.push(*group.join.get_or_insert_with(|| {
                let id = new_id();
                expanded.joins.push((id, dependency.clone(), group.members.clone()));
                id
            }));
        }
        ids.sort_unstable();
        ids.dedup();
        expanded.dependencies.push(ids);
    }
    expanded
}

/// One instance of a module cannot use another's resources, so a dependency stays inside these.
fn shared_modules<'a>(object: &'a TerraformAddress, block: &TerraformAddress) -> &'a [ModuleStep] {
    debug_assert!(block.modules.iter().all(|step| step.key == InstanceKey::None));
    let steps = object.modules.iter().zip(&block.modules);
    &object.modules[..steps.take_while(|(ours, theirs)| ours.name == theirs.name).count()]
}
