//! Whether a whole state may be dropped, or swapped for another, without forgetting an object.

use std::collections::HashSet;
use std::sync::Arc;

use resmon_model::{Entry, State, Urn};
use resmon_problem::EditProblem;

use crate::edit::Refusal;

/// For removing the stack.
pub fn check_removal(state: &State) -> Result<(), Refusal> {
    let left: Vec<_> = with_objects(state).collect();
    if left.is_empty() {
        return Ok(());
    }
    let all_in_doubt = left.iter().all(|entry| state.entry(entry.id).is_none());
    Err(EditProblem::StackNotEmpty { urns: urns(&left), all_in_doubt }.into())
}

/// An object may come back under another parent, but not another name or id.
pub fn check_overwrite(old: &State, new: &State) -> Result<(), Refusal> {
    fn identity(entry: &Arc<Entry>) -> (&str, &str, Option<&str>) {
        (entry.urn.type_token(), entry.urn.name(), entry.object.id.as_deref())
    }
    let kept: HashSet<_> = with_objects(new).map(identity).collect();
    let lost: Vec<_> = with_objects(old).filter(|it| !kept.contains(&identity(it))).collect();
    if lost.is_empty() {
        return Ok(());
    }
    Err(EditProblem::WouldForget(urns(&lost)).into())
}

/// All that has a real object, or may have.
fn with_objects(state: &State) -> impl Iterator<Item = &Arc<Entry>> {
    let real = |entry: &&Arc<Entry>| entry.owns_object() || state.intents().contains_key(&entry.id);
    state.entries().filter(real).chain(state.new_drafts())
}

fn urns(entries: &[&Arc<Entry>]) -> Vec<Urn> {
    entries.iter().map(|entry| entry.urn.clone()).collect()
}

#[cfg(test)]
mod tests {
    use resmon_model::{Change, EntryId, Intent, Kind, Object, Operation, StackName, Status};

    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Shape {
        Live,
        Replaced,
        Vacant,
        /// Vacant, with a create in doubt.
        Refilling,
        /// A create in doubt, with no entry.
        Draft,
        Component,
        External,
    }
    use Shape::*;

    /// Its shape, its address and its object's id.
    type Row = (Shape, &'static str, &'static str);

    const A: &str = "x:y:T::a";

    fn state(rows: &[Row]) -> State {
        let (stack, mut state) = (StackName::new("shop", "dev").unwrap(), State::new([0; 32]));
        for (&(shape, address, object_id), number) in rows.iter().zip(1..) {
            let (kind, status) = match shape {
                Live | Draft => (Kind::Managed, Status::Live),
                Replaced => (Kind::Managed, Status::Replaced),
                Vacant | Refilling => (Kind::Managed, Status::Vacant),
                Component => (Kind::Component, Status::Live),
                External => (Kind::External, Status::Live),
            };
            let (id, urn) = (EntryId(number), stack.address(address).unwrap());
            let object = Object { id: Some(object_id.into()), ..Object::default() };
            let entry = Arc::new(Entry { status, ..Entry::new(id, urn, kind, object) });
            if matches!(shape, Draft | Refilling) {
                let intent = Intent { operation: Operation::Create, draft: Some(entry.clone()) };
                state.apply(Change::Intent(id, Some(intent)));
            }
            if !matches!(shape, Draft) {
                state.apply(Change::Entry(id, Some(entry)));
            }
        }
        state
    }

    #[track_caller]
    fn assert_verdict(verdict: Result<(), Refusal>, expected: Option<&str>, rows: &[Row]) {
        match (verdict, expected) {
            (Ok(()), None) => {}
            (Err(Refusal::Unsafe(why)), Some(part)) if why.contains(part) => {}
            (verdict, _) => panic!("{rows:?}: expected {expected:?}, got {verdict:?}"),
        }
    }

    #[test]
    fn a_stack_is_removed_only_if_no_object_could_be_left() {
        let table: [(&[Row], _); 8] = [
            (&[], None),
            (&[(Component, A, ""), (External, "x:y:T::b", "1"), (Vacant, "x:y:T::c", "")], None),
            (&[(Live, A, "1")], Some("x:y:T::a. Delete them")),
            (&[(Replaced, A, "1")], Some("Delete them")),
            (&[(Refilling, A, "")], Some("resources: x:y:T::a. Delete them")),
            (&[(Draft, A, "")], Some("x:y:T::a. Their creates are in doubt")),
            (&[(Draft, A, ""), (Live, "x:y:T::b", "1")], Some("Delete them")),
            (&[(Replaced, A, "1"); 7], Some("x:y:T::a and 2 more")),
        ];
        for (rows, refusal) in table {
            assert_verdict(check_removal(&state(rows)), refusal, rows);
        }
    }

    #[test]
    fn a_state_is_overwritten_only_by_one_that_has_all_its_objects() {
        let lost = Some("lacks: x:y:T::a.");
        let table: [(&[Row], &[Row], _); 10] = [
            (&[], &[(Live, A, "1")], None),
            (&[(Live, A, "1")], &[(Live, A, "1"), (Live, "x:y:T::b", "2")], None),
            (&[(Live, A, "1")], &[(Live, "x:y:Parent$x:y:T::a", "1")], None),
            (&[(Component, A, ""), (Vacant, "x:y:T::b", "")], &[], None),
            (&[(Live, A, "1")], &[], lost),
            (&[(Live, A, "1")], &[(Live, A, "2")], lost),
            (&[(Live, A, "1")], &[(Live, "x:y:T::b", "1")], lost),
            (&[(Live, A, "1")], &[(External, A, "1")], lost),
            (&[(Replaced, A, "1"), (Live, A, "2")], &[(Live, A, "2")], lost),
            (&[(Draft, A, "")], &[], lost),
        ];
        for (old, new, refusal) in table {
            assert_verdict(check_overwrite(&state(old), &state(new)), refusal, new);
        }
    }
}
