use fastrand::Rng;
use resmon_model::Number;
use resmon_proto_terraform::Encoded;

use crate::codec::{decode, encode};
use crate::compare::changes;
use crate::convert::{broken_rules, convert};
use crate::data::Data;
use crate::propose::propose;
use crate::record::{Notes, Record, exact_state};
use crate::schema::{Attribute, Form, Schema, Type};

const DEPTH: usize = 3;

/// Runs `check` on many random object types.
fn for_all(check: impl Fn(&mut Rng, &Type)) {
    for seed in 0..1500 {
        let mut random = Rng::with_seed(seed);
        let shape = random_block(&mut random, DEPTH);
        println!("seed {seed}");
        check(&mut random, &shape);
    }
}

fn random_type(random: &mut Rng, depth: usize) -> Type {
    let kind = random.usize(..if depth == 0 { 4 } else { 9 });
    let mut inner = || random_type(random, depth - 1);
    match kind {
        0 => Type::String,
        1 => Type::Number,
        2 => Type::Bool,
        3 => Type::Dynamic,
        4 => Type::List(inner().into()),
        5 => Type::Set(inner().into()),
        6 => Type::Map(inner().into()),
        7 => Type::Tuple(vec![inner(), inner()]),
        _ => Type::Object(["a", "b"].map(|name| (name.into(), Attribute::plain(inner()))).into()),
    }
}

fn random_block(random: &mut Rng, depth: usize) -> Type {
    let attribute = |name| (format!("f{name}"), random_attribute(random, depth));
    Type::Object((0..3).map(attribute).collect())
}

fn random_attribute(random: &mut Rng, depth: usize) -> Attribute {
    if depth == 0 || random.bool() {
        let computed = random.bool();
        let read_only = computed && random.bool();
        return Attribute { computed, read_only, ..Attribute::plain(random_type(random, depth)) };
    }
    let object = Box::new(random_block(random, depth - 1));
    let shape = match random.usize(..4) {
        0 => *object,
        1 => Type::List(object),
        2 => Type::Set(object),
        _ => Type::Map(object),
    };
    let form = if random.bool() { Form::Nested } else { Form::Block { fewest: 0, most: None } };
    Attribute { form, ..Attribute::plain(shape) }
}

/// A known value that is not null. A config leaves out what only a provider can set.
fn random_data(random: &mut Rng, shape: &Type, is_config: bool) -> Data {
    const TEXTS: [&str; 5] = ["", "a", "é\"\\\n", "[*].x", "😀"];
    const NUMBERS: [&str; 6] =
        ["0", "-7", "0.1", "1e300", "9007199254740993", "18446744073709551616"];
    let several = |random: &mut Rng, element| {
        let mut items = Vec::new();
        for _ in 0..random.usize(..3) {
            let item = random_data(random, element, is_config);
            items.extend((!items.contains(&item)).then_some(item));
        }
        items
    };
    match shape {
        Type::String => Data::String(random.choice(TEXTS).unwrap().into()),
        Type::Number => Data::Number(Number::parse(random.choice(NUMBERS).unwrap()).unwrap()),
        Type::Bool => Data::Bool(random.bool()),
        Type::Dynamic => match random_type(random, 1) {
            Type::Dynamic => random_data(random, shape, is_config),
            shape => {
                let inner = random_data(random, &shape, is_config);
                Data::Typed(shape.into(), inner.into())
            }
        },
        Type::List(element) => Data::List(several(random, element)),
        Type::Set(element) => Data::Set(several(random, element)),
        Type::Map(element) => Data::Map(
            TEXTS[2..].iter().map(ToString::to_string).zip(several(random, element)).collect(),
        ),
        Type::Tuple(elements) => {
            Data::List(elements.iter().map(|it| random_data(random, it, is_config)).collect())
        }
        Type::Object(attributes) => Data::object(attributes, |_, attribute| {
            let unset = random.usize(..3) == 0 || (is_config && attribute.read_only);
            if unset { Data::Null } else { random_data(random, &attribute.shape, is_config) }
        }),
    }
}

/// The state that a provider might make of `config`.
fn computed(random: &mut Rng, shape: &Type, config: &Data) -> Data {
    match (shape, config) {
        (Type::Object(attributes), Data::Map(_)) => {
            Data::object(attributes, |name, attribute| match config.field(name) {
                Data::Null if attribute.computed => random_data(random, &attribute.shape, false),
                field => computed(random, &attribute.shape, field),
            })
        }
        _ => {
            let mut state = config.clone();
            if let Some(element) = shape.element() {
                state.edit_parts(&mut |_, part| *part = computed(random, element, part));
            }
            state
        }
    }
}

fn forget_some(random: &mut Rng, data: &mut Data) {
    data.edit_parts(&mut |_, part| match random.usize(..6) {
        0 => *part = Data::Unknown,
        _ => forget_some(random, part),
    });
}

/// Equality that counts order and the types in dynamic slots.
#[track_caller]
fn assert_identical(ours: &Data, theirs: &Data) {
    assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
}

#[test]
fn whatever_is_encoded_decodes_to_itself() {
    for_all(|random, shape| {
        let mut data = random_data(random, shape, false);
        forget_some(random, &mut data);
        assert_identical(&decode(Some(&encode(&data)), shape).unwrap(), &data);
    });
}

#[test]
fn damaged_bytes_are_an_error_or_a_value_of_the_type() {
    for_all(|random, shape| {
        let mut encoded = encode(&random_data(random, shape, false));
        let place = random.usize(..encoded.msgpack.len());
        encoded.msgpack[place] = random.u8(..);
        if let Ok(data) = decode(Some(&encoded), shape) {
            assert_eq!(decode(Some(&encode(&data)), shape), Ok(data));
        }
    });
}

#[test]
fn outputs_and_notes_give_back_the_exact_state() {
    for_all(|random, shape| {
        let state = random_data(random, shape, false);
        let schema = Schema {
            legacy: Default::default(),
            version: 0,
            shape: shape.clone(),
            description: String::new(),
            identity: None,
        };
        let record = Record { state: state.clone(), ..Record::default() };
        let notes = Notes::from_bytes(&Notes::of(&record, &schema).to_bytes()).unwrap();
        let json = notes.stored_state(&state.to_properties());
        assert_identical(&decode(Some(&Encoded { msgpack: vec![], json }), shape).unwrap(), &state);
    });
}

#[test]
fn a_state_that_needs_no_upgrade_is_restored_exactly() {
    let restored = std::cell::Cell::new(0);
    for_all(|random, shape| {
        let state = random_data(random, shape, false);
        if let Some(exact) = exact_state(&state.to_properties(), shape) {
            assert_identical(&exact, &state);
            restored.set(restored.get() + 1);
        }
    });
    assert!(restored.get() > 100, "{restored:?}");
}

#[test]
fn a_config_survives_being_written_as_inputs() {
    for_all(|random, shape| {
        let config = random_data(random, shape, true);
        let converted = convert(&config.to_properties(), shape).unwrap();
        assert_eq!(converted, config);
        assert_eq!(broken_rules(&converted, shape), [""; 0]);
        assert_identical(&decode(Some(&encode(&converted)), shape).unwrap(), &converted);
    });
}

#[test]
fn the_proposal_for_a_create_is_its_config() {
    for_all(|random, shape| {
        let mut config = random_data(random, shape, true);
        forget_some(random, &mut config);
        assert_identical(&propose(shape, &Data::Null, &config), &config);
    });
}

#[test]
fn an_unchanged_config_proposes_no_change() {
    for_all(|random, shape| {
        let config = random_data(random, shape, true);
        let state = computed(random, shape, &config);
        assert_eq!(changes(&state, &propose(shape, &state, &config)), []);
    });
}

#[test]
fn two_states_have_changes_exactly_if_they_differ() {
    for_all(|random, shape| {
        let (before, after) =
            (random_data(random, shape, false), random_data(random, shape, false));
        let paths = changes(&before, &after);
        assert_eq!(paths.is_empty(), before == after);
        assert!(paths.iter().all(|path| before.at(&path.0) != after.at(&path.0)));
    });
}
