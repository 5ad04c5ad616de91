//! What a history meets on day two: other places, new settings, drift, imports, quotas and
//! awkward providers. Each seed has some of these, drawn apart from the program's own edits.

use fastrand::Rng;
use resmon_engine::{Policy, ProviderChange, Retry, RunOptions};
use resmon_model::{Entry, Kind, Properties, PropertyPath, Status, Value};

use crate::cloud::{
    DYNAMIC, FILE, GRANT, RESPELLED, TF_DYNAMIC, TF_FILE, TF_GRANT, TF_THING, THING, kind, text,
};
use crate::history::History;
use crate::program::{Thing, thing};
use crate::world::{Fault, HOME, World, place_name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    Terraform,
    RandomIds,
    RepeatedIds,
    Respelling,
    IgnoredPaths,
    Secrets,
    CreateFirst,
    Retention,
    Imports,
    Drift,
    Quota,
    Tokens,
    Places,
    SecondProvider,
    Refusals,
}

const ALL: [Twist; 14] = [
    Twist::RandomIds,
    Twist::RepeatedIds,
    Twist::Respelling,
    Twist::IgnoredPaths,
    Twist::Secrets,
    Twist::CreateFirst,
    Twist::Retention,
    Twist::Imports,
    Twist::Drift,
    Twist::Quota,
    Twist::Tokens,
    Twist::Places,
    Twist::SecondProvider,
    Twist::Refusals,
];

/// An input that someone else owns.
const IGNORED: &str = "scale";

pub struct Twists {
    random: Rng,
    pub chosen: Vec<Twist>,
}

impl Twists {
    pub fn none() -> Self {
        Self { random: Rng::with_seed(0), chosen: Vec::new() }
    }

    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(!seed);
        let mut chosen: Vec<Twist> = ALL.into_iter().filter(|_| random.u8(..3) == 0).collect();
        chosen.extend(random.bool().then_some(Twist::Terraform));
        Self { random, chosen }
    }

    fn has(&self, twist: Twist) -> bool {
        self.chosen.contains(&twist)
    }

    /// Whether the history has this twist, and it strikes now.
    fn strikes(&mut self, twist: Twist, odds: u8) -> bool {
        self.has(twist) && self.random.u8(..odds) == 0
    }

    pub fn package(&self) -> &'static str {
        if self.has(Twist::Terraform) { "tf-sim" } else { "sim" }
    }

    fn set(&self, world: &mut World, setting: &str, value: Value) {
        world.config.insert(format!("{}:{setting}", self.package()), value);
    }

    pub fn begin(&mut self, world: &mut World, history: &mut History) {
        world.cloud.id_salt = self.has(Twist::RandomIds).then(|| self.random.u64(..));
        if self.has(Twist::Places) {
            self.set(world, "server", HOME.into());
        }
        // A plugin says that another zone is a move. Of another server it has no opinion.
        let key = if self.random.bool() { "zone" } else { "server" };
        history.program.provider.insert(key.into(), "east".into());
        self.rotate_tokens(world, history);
        self.dress(history);
    }

    /// What happens between two runs, after the program has been edited.
    pub fn turn(&mut self, world: &mut World, history: &mut History) {
        self.dress(history);
        for index in 0..history.program.things.len() {
            self.vary(world, &mut history.program.things[index]);
        }
        if self.strikes(Twist::Imports, 2) {
            self.import_by_hand(world, history);
        }
        history.mend();
        if self.strikes(Twist::Drift, 2) {
            self.drift(world);
        }
        if self.strikes(Twist::Places, 4) {
            let other = if configured_place(world) == HOME { "far" } else { HOME };
            // Each place keeps the name that its objects were made under.
            let providers = world.state.entries().filter(|entry| entry.urn.is_default_provider());
            let names = providers.map(|it| text(&it.object.inputs, "server").to_owned());
            let name = names.filter(|name| name.starts_with(other)).max().unwrap_or(other.into());
            self.set(world, "server", name.into());
        }
        if self.strikes(Twist::SecondProvider, 5) {
            let mut settings = history.program.provider.values_mut();
            let place = settings.find(|it| matches!(it.as_str(), Some("east" | "west"))).unwrap();
            *place = if place.as_str() == Some("east") { "west" } else { "east" }.into();
        }
        // Nobody can know a new token for a place that the config has left.
        if !is_settled(world, history) {
            world.withdrawn.clear();
        } else if self.random.bool() {
            self.rotate_tokens(world, history);
        }
        if self.has(Twist::Quota) {
            world.cloud.quota = Some(history.program.things.len() + self.random.usize(..2));
        }
    }

    /// Gives the things that are new to the program their package and their twists.
    fn dress(&mut self, history: &mut History) {
        for thing in history.program.things.iter_mut().chain(&mut history.dropped) {
            if !thing.dressed {
                self.dress_one(thing);
            }
        }
        history.mend();
    }

    fn dress_one(&mut self, thing: &mut Thing) {
        thing.dressed = true;
        if kind(thing.type_token) != THING && self.strikes(Twist::RepeatedIds, 1) {
            thing.type_token = DYNAMIC;
        }
        if self.has(Twist::Terraform) {
            thing.type_token = terraform_type(thing.type_token);
        }
        if self.strikes(Twist::Respelling, 2) {
            thing.extra.insert(RESPELLED.into(), Value::from("POSIX").into());
        }
        if self.strikes(Twist::IgnoredPaths, 2) {
            thing.extra.insert(IGNORED.into(), Value::from(0).into());
            thing.options.ignore_changes.push(PropertyPath::key(IGNORED));
        }
        if self.strikes(Twist::Secrets, 2) {
            thing.extra.insert("password".into(), Value::from("hunter2").secret().into());
        }
        if self.strikes(Twist::CreateFirst, 3) {
            thing.options.delete_before_replace = Some(false);
        }
        if thing.physical.is_none() && self.strikes(Twist::Retention, 3) {
            thing.options.retain_on_delete = Some(true);
        }
        thing.explicit = kind(thing.type_token) != THING && self.strikes(Twist::SecondProvider, 2);
    }

    fn vary(&mut self, world: &World, thing: &mut Thing) {
        if thing.extra.contains_key(IGNORED) && self.random.bool() {
            thing.extra.insert(IGNORED.into(), Value::from(self.random.i64(1..9)).into());
        }
        let stands_alone = kind(thing.type_token) != THING && !thing.only_read;
        if stands_alone
            && thing.options.import_id.is_none()
            && self.strikes(Twist::SecondProvider, 5)
        {
            thing.explicit = !thing.explicit;
            return;
        }
        let entry = world.state.current(&thing.urn()).filter(|entry| entry.owns_object());
        let exists = entry.is_some_and(|entry| world.object_of(entry).is_some());
        if exists && thing.physical.is_some() && self.strikes(Twist::Imports, 5) {
            if stands_alone && self.random.bool() {
                (thing.only_read, thing.options.import_id) = (true, None);
            } else if !thing.only_read {
                thing.options.import_id = thing.physical.clone();
            }
        }
    }

    /// Someone makes an object, and the program imports it, sometimes with an input that is off.
    fn import_by_hand(&mut self, world: &mut World, history: &mut History) {
        let kinds = [THING, GRANT, FILE];
        let mut new = thing(&history.fresh("r")).named(&history.fresh("p"));
        new.type_token = kinds[self.random.usize(..kinds.len())];
        self.dress_one(&mut new);
        new.extra.remove(RESPELLED);
        (new.explicit, new.options.import_id) = (false, new.physical.clone());
        let inputs = history.program.registration(0, &new).inputs;
        let literal = |(key, expr): (&String, &resmon_engine::Expr)| match expr {
            resmon_engine::Expr::Literal(value) => (key.clone(), value.clone()),
            _ => (key.clone(), Value::List(Vec::new())),
        };
        let inputs: Properties = inputs.iter().map(literal).collect();
        let place = configured_place(world);
        if world.place(&place).create(new.type_token, &inputs).is_ok() {
            world.left_behind.insert((place, text(&inputs, "name").into()));
            new.fixed += i64::from(self.random.u8(..4) == 0);
            history.program.things.push(new);
        }
    }

    /// Someone changes an object, or deletes one that nothing holds on to.
    fn drift(&mut self, world: &mut World) {
        let owned = world.state.entries().filter(|entry| entry.owns_object());
        let standing: Vec<_> = owned.filter(|entry| world.object_of(entry).is_some()).collect();
        let Some(entry) = self.random.choice(standing).cloned() else { return };
        let (place, name) =
            (world.place_of(&entry).to_owned(), text(&entry.object.outputs, "name"));
        world.has_drifted = true;
        let cloud = world.place(&place);
        let key = [None, Some("value"), Some(IGNORED)][self.random.usize(..3)];
        match key.and_then(|key| cloud.objects.get_mut(name)?.get_mut(key)) {
            Some(value) => *value = self.random.i64(100..200).into(),
            None => _ = cloud.delete(name),
        }
    }

    fn rotate_tokens(&mut self, world: &mut World, history: &mut History) {
        if !self.has(Twist::Tokens) {
            return;
        }
        let default = format!("{}:token", self.package());
        for key in [default.as_str(), "app:token"] {
            let token = Value::from(history.fresh("token-")).secret();
            let old = world.config.insert(key.into(), token);
            world.withdrawn.extend(old.as_ref().and_then(Value::as_str).map(String::from));
        }
        history.program.provider.insert("token".into(), world.config["app:token"].clone());
        let timeout = self.random.u8(..).to_string();
        self.set(world, "timeout", timeout.into());
    }

    pub fn options(&mut self, world: &World, history: &History, options: &mut RunOptions) {
        options.scope.skip_refresh = !options.scope.refresh && self.strikes(Twist::Terraform, 4);
        // A program that declares things in callbacks cannot say what an unknown value hides.
        let is_exact = history.program.things.iter().all(|it| it.inside.is_none());
        if is_exact && self.strikes(Twist::Terraform, 2) {
            (options.planned_surveys, options.replace_dependents_first) = (true, true);
        }
        if !is_settled(world, history) && self.random.bool() {
            options.scope.provider_change = Some(ProviderChange::Move);
        }
        if self.strikes(Twist::Refusals, 4) {
            let retry = Some(Retry { retries: 1, backoff: Default::default(), on: Vec::new() });
            options.policies.push(Policy {
                scope: self.package().into(),
                retry,
                ..Policy::default()
            });
        }
    }

    pub fn fault(&mut self, usual: Option<(usize, Fault)>) -> Option<(usize, Fault)> {
        if !self.strikes(Twist::Refusals, 2) {
            return usual;
        }
        let faults = [Fault::Throttled, Fault::BriefClash, Fault::Observed];
        Some((self.random.usize(..80), faults[self.random.usize(..faults.len())]))
    }

    /// What to do to the default provider's `server` for one run, if anything.
    pub fn detour(&mut self, world: &World, history: &History) -> Option<Detour> {
        let state = &world.state;
        let is_default = |entry: &Entry| {
            entry
                .edges
                .provider
                .and_then(|id| state.entry(id))
                .is_some_and(|it| it.urn.is_default_provider())
        };
        let has_objects = state.entries().any(|it| it.owns_object() && is_default(it));
        let is_calm = has_objects && state.intents().is_empty() && is_settled(world, history);
        let detours = [Detour::WrongServer, Detour::NewName, Detour::WrongAccount];
        (is_calm && self.strikes(Twist::Places, 2))
            .then(|| detours[self.random.usize(..detours.len())])
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Detour {
    /// It names another team's server, which has namesakes.
    WrongServer,
    /// It is another name for the same server.
    NewName,
    /// It stays, but the environment leads to an empty account.
    WrongAccount,
}

fn terraform_type(type_token: &str) -> &'static str {
    match kind(type_token) {
        THING => TF_THING,
        GRANT => TF_GRANT,
        FILE => TF_FILE,
        _ => TF_DYNAMIC,
    }
}

/// Where the config has the default provider go.
pub fn configured_place(world: &World) -> String {
    let server = world.config.iter().find(|(key, _)| key.ends_with(":server"));
    place_name(&server.map(|(_, it)| ("server".into(), it.clone())).into_iter().collect()).into()
}

pub fn wanted_place(world: &World, settings: &Properties, thing: &Thing) -> String {
    if thing.explicit { place_name(settings).into() } else { configured_place(world) }
}

/// Whether every provider and every object is in the place that the program wants.
fn is_settled(world: &World, history: &History) -> bool {
    let settings = &history.program.provider;
    let is_placed = |provider: &Entry| {
        let wanted = match provider.urn.is_default_provider() {
            true => configured_place(world),
            false => place_name(settings).into(),
        };
        provider.status == Status::Live && place_name(&provider.object.inputs) == wanted
    };
    let stays = |thing: &Thing| {
        let entries = [thing.urn()].into_iter().chain(thing.aliases.clone());
        let mut entries = entries.filter_map(|urn| world.state.current(&urn));
        entries.all(|entry| world.place_of(entry) == wanted_place(world, settings, thing))
    };
    world.state.entries().filter(|it| it.kind == Kind::Provider).all(|it| is_placed(it))
        && history.program.things.iter().all(stays)
}
