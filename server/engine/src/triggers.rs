//! `replace_triggered_by`: a change to one object calls for the replacement of another.
//!
//! A run may stop between the two, and the next would then see no change. So an entry's triggers are
//! stored as the feeds of inputs with made-up names, and one that fires is noted on the entry in the
//! commit that records the change.

use resmon_model::{Entry, EntryId, Object, PropertyPath, Status, Urn};

use crate::journal::Journal;

const INPUT_PREFIX: &str = "replace_triggered_by:";

/// The input that a trigger on this path is stored as feeding.
pub fn input_for(path: &PropertyPath) -> String {
    format!("{INPUT_PREFIX}{path}")
}

/// For an object that has been updated or replaced. An empty path stands for any such change.
pub fn fires(path: &PropertyPath, before: &Object, after: &Object, is_partial: bool) -> bool {
    let (before, after) = (path.get(&before.outputs), path.get(&after.outputs));
    path.0.is_empty()
        || is_partial && after.is_none()
        || !before.unwrap_or_default().same_as(&after.unwrap_or_default())
}

/// Notes the change on each entry that it triggers, and that the run `covers`.
pub fn note_change(
    journal: &mut Journal,
    before: &Entry,
    after: &Object,
    covers: impl Fn(&Entry) -> bool,
) {
    let is_triggered = |entry: &Entry| {
        entry.status == Status::Live
            // One reason to replace it is enough.
            && entry.renewed_leaders.is_empty()
            && stored_paths(entry, before.id).any(|path| fires(&path, &before.object, after, false))
            && covers(entry)
    };
    let dependents = journal.direct_dependents(before.id).filter_map(|id| journal.entry(id));
    for id in dependents.filter(|it| is_triggered(it)).map(|it| it.id).collect::<Vec<_>>() {
        journal.edit(id, |entry| entry.renewed_leaders.push(before.id));
    }
}

/// The resource whose change is noted on the entry, if the program still has each trigger on it.
pub fn noted_source<'a>(
    journal: &'a Journal,
    entry: &Entry,
    is_declared: impl Fn(&Urn, &PropertyPath) -> bool,
) -> Option<&'a Urn> {
    entry.renewed_leaders.iter().find_map(|id| {
        let (source, mut paths) = (&journal.entry(*id)?.urn, stored_paths(entry, *id).peekable());
        (paths.peek().is_some() && paths.all(|path| is_declared(source, &path))).then_some(source)
    })
}

fn stored_paths(entry: &Entry, source: EntryId) -> impl Iterator<Item = PropertyPath> {
    let feeds = entry.edges.properties.iter();
    let fed = feeds.filter(move |(_, sources)| sources.binary_search(&source).is_ok());
    fed.filter_map(|(input, _)| match input.strip_prefix(INPUT_PREFIX)? {
        "" => Some(PropertyPath::default()),
        path => path.parse().ok(),
    })
}
