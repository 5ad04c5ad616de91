use std::sync::Arc;

use resmon_model::call::ReplaceOrder::{CreateFirst, DeleteFirst, DeleteFirstUnlessNamed};
use resmon_model::{Entry, EntryId, Kind, Options, PropertyPath, State, Status, Value};
use resmon_problem::{Label, Reason};

use super::Decision::{ReadFirst, Refuse, Replace, Same, Update};
use super::{Situation, decide, deletes_first, inherited_reason_to_replace, own_reason_to_replace};
use crate::declared::graph::Graph;
use crate::declared::needs::{Need, Via};
use crate::declared::node::{Impact, Node, Role};
use crate::diff::Verdict;
use crate::journal::Journal;
use crate::testing::{entry, registration, stack, urn};

#[test]
fn a_step_follows_from_the_diff_and_the_situation() {
    let same = Verdict::default();
    let differs = Verdict { differs: true, ..Verdict::default() };
    let replaces =
        Verdict { differs: true, replace: vec![PropertyPath::key("zone")], ..Verdict::default() };
    let plain = Situation::default();
    let table = [
        (plain, [Same, Update, Replace]),
        (Situation { is_forced: true, ..plain }, [Replace, Replace, Replace]),
        (Situation { is_unfinished: true, ..plain }, [Update, Update, Replace]),
        (Situation { is_unread: true, ..plain }, [Same, ReadFirst, ReadFirst]),
        (
            Situation { is_unread: true, is_unfinished: true, ..plain },
            [ReadFirst, ReadFirst, ReadFirst],
        ),
        (Situation { is_relinking: true, ..plain }, [Same, Update, Refuse]),
        (Situation { is_relinking: true, is_unread: true, ..plain }, [Same, Update, Refuse]),
    ];
    for (situation, expected) in table {
        assert_eq!(
            [&same, &differs, &replaces].map(|it| decide(it, situation)),
            expected,
            "{situation:?}"
        );
    }
}

#[test]
fn the_resources_word_on_the_order_beats_its_providers() {
    let table = [
        (None, CreateFirst, false, false),
        (None, DeleteFirst, true, true),
        (None, DeleteFirstUnlessNamed, false, true),
        (None, DeleteFirstUnlessNamed, true, false),
        (Some(true), CreateFirst, true, true),
        (Some(false), DeleteFirst, false, false),
    ];
    for case @ (asked, suggested, has_generated_name, expected) in table {
        assert_eq!(deletes_first(asked, suggested, has_generated_name), expected, "{case:?}");
    }
}

#[test]
fn an_entry_or_its_options_can_force_a_replacement() {
    let plain = || entry(1, "db");
    let triggered =
        |it: &str| Options { replacement_trigger: Value::from(it), ..Options::default() };
    let with_trigger = || Entry { options: triggered("1").into(), ..plain() };
    let unfinished = || Entry { init_errors: vec![String::new()].into(), ..plain() };
    let on_error =
        Options { replace_on_changes: vec![PropertyPath::key("#initerror")], ..Options::default() };
    let table = [
        (plain(), Options::default(), false, None),
        (plain(), Options::default(), true, Some(Reason::ReplaceFlag)),
        (Entry { tainted: true, ..plain() }, Options::default(), true, Some(Reason::Tainted)),
        (with_trigger(), triggered("2"), false, Some(Reason::TriggerChanged)),
        (with_trigger(), triggered("1"), false, None),
        (with_trigger(), Options::default(), false, None),
        (plain(), triggered("1"), false, None),
        (unfinished(), Options::default(), false, None),
        (unfinished(), on_error.clone(), false, Some(Reason::NeverFinished)),
        (plain(), on_error, false, None),
    ];
    for (row, (old, new, is_named, expected)) in table.into_iter().enumerate() {
        assert_eq!(own_reason_to_replace(&old, &new, is_named), expected, "row {row}");
    }
}

#[test]
fn a_resource_is_replaced_with_what_it_follows() {
    const NEW_HALF: EntryId = EntryId(2);
    const OLD_HALF: EntryId = EntryId(3);
    let goes_with = Some(Reason::GoesWith(Label::Resource(urn("net"))));
    type Edit = fn(&mut Entry);
    let table: [(Via, Impact, Edit, bool, _); 8] = [
        (Via::ReplaceWith, Impact::Replaced, |_| {}, false, goes_with.clone()),
        (Via::DeletedWith, Impact::Replaced, |_| {}, false, goes_with.clone()),
        (Via::ReplaceWith, Impact::Changed, |_| {}, false, None),
        (Via::Direct, Impact::Replaced, |_| {}, false, None),
        // An interrupted run has replaced it, in one order or the other.
        (
            Via::ReplaceWith,
            Impact::Same,
            |it| it.edges.replace_with.push(OLD_HALF),
            false,
            goes_with.clone(),
        ),
        (Via::ReplaceWith, Impact::Same, |it| it.renewed_leaders.push(NEW_HALF), false, goes_with),
        (Via::Provider, Impact::Replaced, |_| {}, true, Some(Reason::ProviderReplaced(urn("net")))),
        (Via::Provider, Impact::Replaced, |_| {}, false, None),
    ];
    for (row, (via, impact, change, provider_is_replaced, expected)) in
        table.into_iter().enumerate()
    {
        let mut journal = Journal::new(State::default());
        journal.put(Entry { status: Status::Replaced, ..entry(OLD_HALF.0, "net") });
        let node =
            |name| Node::new(Arc::new(registration(name, &[])), Role::Stored(Kind::Managed), None);
        let mut graph = Graph::new(stack());
        graph.add(Node { impact, entry: Some(NEW_HALF), ..node("net") });
        let id = graph.add(Node { needs: vec![Need::new(&urn("net"), via)], ..node("db") });
        let mut old = entry(1, "db");
        change(&mut old);
        assert_eq!(
            inherited_reason_to_replace(&journal, &graph, id, &old, provider_is_replaced),
            expected,
            "row {row}"
        );
    }
}
