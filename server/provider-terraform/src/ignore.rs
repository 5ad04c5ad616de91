//! Ignored paths: each keeps the value that the object has now.
//!
//! A path applies only where both sides have what holds it, so a new block or list item is as the
//! program wrote it, and a dropped one goes. Only a map's keys come and go with the object.

use resmon_model::{PropertyPath, Segment};

use crate::compare::same_but_for_form;
use crate::data::Data;
use crate::dynamic;
use crate::propose::propose;
use crate::schema::{Attributes, Form, Type};

type Paths<'a> = [&'a [Segment]];

/// What the present values are put into.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Config,
    /// The older SDK may rewrite what it is given, such as by hashing what is already a hash.
    Plan,
}

impl Target {
    /// Makes `wanted` agree with `present` at the `ignored` paths.
    pub fn keep(self, shape: &Type, present: &Data, wanted: &mut Data, ignored: &[PropertyPath]) {
        let paths: Vec<_> = ignored.iter().map(|path| &path.0[..]).collect();
        self.value(shape, present, wanted, &paths);
    }

    fn value(self, shape: &Type, present: &Data, wanted: &mut Data, paths: &Paths) {
        if paths.is_empty() {
            return;
        }
        if ends_here(paths) {
            *wanted = present.clone();
            return;
        }
        match (shape, &mut *wanted) {
            (_, Data::Typed(own, inner)) => {
                let mut kept = (**inner).clone();
                self.value(&Type::Dynamic, present.bare(), &mut kept, paths);
                if kept != **inner && kept == *present {
                    *wanted = present.clone();
                } else if kept != **inner {
                    *wanted = dynamic::fill(kept, Some(own));
                }
            }
            (Type::Object(attributes), _) => self.fields(attributes, present, wanted, paths),
            (Type::Map(element), _) => self.entries(element, present, wanted, paths),
            (Type::Dynamic, Data::Map(_) | Data::Null) => {
                self.entries(&Type::Dynamic, present, wanted, paths);
            }
            (Type::Set(_), _) if paths.contains(&&[Segment::Any][..]) => *wanted = present.clone(),
            (Type::Set(element), Data::Set(items)) => self.elements(element, present, items, paths),
            (_, Data::List(items)) => {
                let element = shape.element().unwrap_or(&Type::Dynamic);
                for (index, (item, old)) in items.iter_mut().zip(present.parts()).enumerate() {
                    self.value(element, old, item, &within_item(element, paths, Some(index)));
                }
            }
            _ => {}
        }
    }

    fn fields(self, attributes: &Attributes, present: &Data, wanted: &mut Data, paths: &Paths) {
        let Data::Map(fields) = wanted else { return };
        if present.is_null() {
            return;
        }
        let takes_all = paths.contains(&&[Segment::Any][..]);
        for (name, attribute) in attributes {
            let (Some(field), old) = (fields.get_mut(name), present.field(name)) else { continue };
            let paths = within(paths, &Segment::Key(name.clone()));
            let in_config = self == Self::Config;
            // Left unset, a computed map keeps all of its keys, and not only the ignored ones.
            let kept_anyway = attribute.computed && field.is_null() && !ends_here(&paths);
            if attribute.write_only || (in_config && (attribute.read_only || kept_anyway)) {
                continue;
            }
            let is_single = matches!(attribute.form, Form::Block { most: Some(1), .. });
            match (&attribute.shape, &mut *field) {
                (shape, _) if takes_all && in_config => *field = as_config(shape, old),
                (Type::Set(element), Data::Set(items)) if is_single && !ends_here(&paths) => {
                    for (item, old) in items.iter_mut().zip(old.parts()) {
                        self.value(element, old, item, &within_item(element, &paths, Some(0)));
                    }
                }
                (shape, _) => self.value(shape, old, field, &paths),
            }
        }
    }

    fn entries(self, element: &Type, present: &Data, wanted: &mut Data, paths: &Paths) {
        let mut entries = match wanted {
            Data::Map(entries) => entries.clone(),
            Data::Null => Default::default(),
            _ => return,
        };
        let mut keys: Vec<String> = entries.keys().cloned().collect();
        if let Data::Map(old) = present.bare() {
            keys.extend(old.keys().filter(|key| !entries.contains_key(*key)).cloned());
        }
        let count = entries.len();
        for key in keys {
            let (old, paths) = (present.field(&key), within(paths, &Segment::Key(key.clone())));
            let is_there = matches!(present.bare(), Data::Map(all) if all.contains_key(&key));
            if ends_here(&paths) && (is_there || old.is_unknown()) {
                entries.insert(key, old.clone());
            } else if ends_here(&paths) {
                entries.remove(&key);
            } else if is_there && let Some(entry) = entries.get_mut(&key) {
                self.value(element, old, entry, &paths);
            }
        }
        if !entries.is_empty() {
            *wanted = Data::Map(entries);
        } else if count > 0 {
            // To some providers, a null that becomes an empty map is a change.
            *wanted = if present.is_null() { Data::Null } else { Data::Map(entries) };
        }
    }

    /// A set's elements have no places, so each is paired with one that agrees with it in all that
    /// is not ignored. The surest pairs are made first.
    fn elements(self, element: &Type, present: &Data, items: &mut [Data], paths: &Paths) {
        let mut unused: Vec<&Data> = present.parts().collect();
        let mut unpaired: Vec<usize> = (0..items.len()).collect();
        // An index counts in the program's order, which a plan does not keep.
        let is_ordered = self == Self::Config || items.len() == 1;
        for (exactly, ignoring) in [(true, false), (true, true), (false, false), (false, true)] {
            unpaired.retain(|&index| {
                let paths = within_item(element, paths, is_ordered.then_some(index));
                let is_partner = |old: &&Data| {
                    let mut item = items[index].clone();
                    if ignoring {
                        self.value(element, old, &mut item, &paths);
                    }
                    match exactly {
                        true => same_but_for_form(old, &propose(element, old, &item)),
                        false => agrees_where_set(old, &item),
                    }
                };
                let Some(partner) = unused.iter().position(is_partner) else { return true };
                self.value(element, unused.remove(partner), &mut items[index], &paths);
                false
            });
        }
    }
}

fn ends_here(paths: &Paths) -> bool {
    paths.iter().any(|path| path.is_empty())
}

/// What is left of the paths that go through `step`.
fn within<'a>(paths: &Paths<'a>, step: &Segment) -> Vec<&'a [Segment]> {
    let steps = paths.iter().filter_map(|path| path.split_first());
    steps.filter(|(first, _)| *first == step || **first == Segment::Any).map(|it| it.1).collect()
}

/// One map may stand for a list of objects, so a path may leave out the index.
fn within_item<'a>(element: &Type, paths: &Paths<'a>, index: Option<usize>) -> Vec<&'a [Segment]> {
    let mut inner = within(paths, &index.map_or(Segment::Any, Segment::Index));
    if matches!(element, Type::Object(_)) {
        inner.extend(paths.iter().filter(|path| matches!(path.first(), Some(Segment::Key(_)))));
    }
    inner
}

/// What `item` leaves unset may have a default, which no schema tells.
fn agrees_where_set(present: &Data, item: &Data) -> bool {
    if item.is_blank() || item.is_unknown() {
        return true;
    }
    match (present.bare(), item.bare()) {
        (Data::Map(_), Data::Map(fields)) => {
            fields.iter().all(|(key, field)| agrees_where_set(present.field(key), field))
        }
        (Data::List(old), Data::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(a, b)| agrees_where_set(a, b))
        }
        (Data::Set(old), Data::Set(new)) => {
            let has_partner = |item| old.iter().any(|old| agrees_where_set(old, item));
            old.len() == new.len() && new.iter().all(has_partner)
        }
        _ => present == item,
    }
}

/// A state, or a part of one, without what a config cannot hold.
pub(crate) fn as_config(shape: &Type, state: &Data) -> Data {
    match (shape, state) {
        (Type::Object(attributes), Data::Map(_)) => Data::object(attributes, |name, attribute| {
            if attribute.read_only {
                Data::Null
            } else {
                as_config(&attribute.shape, state.field(name))
            }
        }),
        _ => {
            let mut config = state.clone();
            if let Some(element) = shape.element() {
                config.edit_parts(&mut |_, part| *part = as_config(element, part));
            }
            config
        }
    }
}
