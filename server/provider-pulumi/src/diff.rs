//! Reads a plugin's answer to Diff or DiffConfig.

use std::collections::BTreeSet;

use resmon_model::call::{Diff, ReplaceOrder};
use resmon_model::{Properties, PropertyPath, changed_paths};
use resmon_proto_pulumi::DiffResponse;
use resmon_proto_pulumi::diff_response::DiffChanges;
use resmon_proto_pulumi::property_diff::Kind;

use crate::assets::without_contents;

pub fn read(reply: &DiffResponse, old_inputs: &Properties, new_inputs: &Properties) -> Diff {
    let order = if reply.delete_before_replace {
        ReplaceOrder::DeleteFirst
    } else {
        ReplaceOrder::CreateFirst
    };
    let nothing = |differs| Diff { differs, order, ..Diff::default() };
    let same = |old: &Properties, new: &Properties| changed_paths(old, new).is_empty();
    let differs = match reply.changes() {
        DiffChanges::DiffNone => return nothing(Some(false)),
        DiffChanges::DiffSome => Some(true),
        // Some dynamic providers list what would replace the object, changed or not.
        DiffChanges::DiffUnknown if same(old_inputs, new_inputs) => return nothing(None),
        // The engine would take an asset that has only moved for a change.
        DiffChanges::DiffUnknown
            if same(&without_contents(old_inputs), &without_contents(new_inputs)) =>
        {
            return nothing(Some(false));
        }
        DiffChanges::DiffUnknown => None,
    };

    let detailed =
        if reply.has_detailed_diff { reply.detailed_diff.iter() } else { Default::default() };
    let replacing = detailed.clone().filter(|(_, change)| {
        matches!(change.kind(), Kind::AddReplace | Kind::DeleteReplace | Kind::UpdateReplace)
    });
    let replace = refine(replacing.map(|(path, _)| path), &reply.replaces);
    let changed = refine(detailed.map(|(path, _)| path), reply.diffs.iter().chain(&reply.replaces));
    Diff { differs, changed, replace, order, foreseen: Vec::new() }
}

/// The detailed paths, and each top-level key that none of them lies under.
fn refine<'a>(
    detailed: impl Iterator<Item = &'a String>,
    keys: impl IntoIterator<Item = &'a String>,
) -> Vec<PropertyPath> {
    let path = |text: &String| text.parse().unwrap_or_else(|_| PropertyPath::key(text));
    let mut paths: BTreeSet<PropertyPath> = detailed.map(path).collect();
    for key in keys.into_iter().map(path) {
        if !paths.iter().any(|path| path.overlaps(&key)) {
            paths.insert(key);
        }
    }
    paths.into_iter().collect()
}
