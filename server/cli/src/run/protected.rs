//! What `destroy --exclude-protected` leaves.

use std::collections::HashSet;

use resmon_model::Urn;

use crate::context::Context;
use crate::daemon::Daemon;
use crate::entries;
use crate::failure::Result;

/// The URNs of the protected resources, and of all that they need.
pub async fn with_their_needs(context: &Context, daemon: &Daemon) -> Result<Vec<String>> {
    let entries = entries::fetch(daemon, entries::request(context, "")).await?;
    let mut kept: HashSet<u64> =
        entries.iter().filter(|it| it.protected).map(|it| it.entry).collect();
    // The root holds the stack's outputs.
    if !kept.is_empty() {
        let roots = entries.iter().filter(|it| Urn::parse(&it.urn).is_ok_and(|urn| urn.is_root()));
        kept.extend(roots.map(|it| it.entry));
    }
    // Each comes after what it depends on, but a link's source may come anywhere.
    loop {
        let before = kept.len();
        for entry in entries.iter().rev() {
            if kept.contains(&entry.entry) {
                kept.extend(
                    entry
                        .dependencies
                        .iter()
                        .chain(&entry.links)
                        .chain(&entry.parent)
                        .chain(&entry.provider),
                );
            }
        }
        if kept.len() == before {
            return Ok(entries
                .into_iter()
                .filter(|it| kept.contains(&it.entry))
                .map(|it| it.urn)
                .collect());
        }
    }
}
