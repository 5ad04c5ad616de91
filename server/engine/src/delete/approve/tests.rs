use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{
    Change, Entry, EntryId, Header, Kind, Link, Object, Pending, PropertyPath, State, Status,
    UrnPatterns, Value,
};
use resmon_problem::Source;

use super::Objection::*;
use super::{Call, DeleteStatus, Facts, Finding, Ground, Objection, Replacement, Request, approve};
use crate::base::plan_guard::{Bound, PlanGuard};
use crate::base::rules::{Purpose, Rules, Setup};
use crate::declared::declarations::Declarations;
use crate::declared::node::{Failed, Node, ResolvedOptions, Role};
use crate::declared::program_status::Activity;
use crate::doubts::intent_to_create;
use crate::findings::{Findings, Survey, Veto};
use crate::ids::NodeId;
use crate::journal::Journal;
use crate::options::RunOptions;
use crate::plan::Plan;
use crate::program::{Registration, ResourceOptions};
use crate::scope::Scope;
use crate::testing::{entry, properties, registration, stack, urn};

const HOME: EntryId = EntryId(0);
const ELSEWHERE: EntryId = EntryId(1);
const DB: EntryId = EntryId(2);
/// A new resource, and the node that declares `db` if there is one.
const NEW: NodeId = NodeId(0);
const OWN: NodeId = NodeId(1);

/// By default: an apply whose program has ended well, and has dropped `db`.
struct Scene {
    db: Entry,
    purpose: Purpose,
    scope: Scope,
    protects: Vec<String>,
    forgets: Vec<String>,
    undecided: Vec<String>,
    has_ended: bool,
    survey: Option<Survey>,
    /// The options that `db` is declared with.
    declared: Option<ResourceOptions>,
    step_has_failed: bool,
    delete_has_failed: bool,
    records: Vec<Change>,
    preview: Option<Shown>,
}

#[derive(PartialEq)]
enum Shown {
    Kept,
    Deleted,
    Forgotten,
}

impl DeleteStatus for Scene {
    fn is_scheduled(&self, _: EntryId) -> bool {
        false
    }

    fn has_failed(&self, _: EntryId) -> bool {
        self.delete_has_failed
    }
}

fn provider(id: EntryId, server: &str) -> Entry {
    let urn = stack().urn(None, "pulumi:providers:cloud", server).unwrap();
    let object = Object { inputs: properties(&[("server", server)]), ..Object::default() };
    Entry::new(id, urn, Kind::Provider, object)
}

fn put(entry: Entry) -> Change {
    Change::Entry(entry.id, Some(Arc::new(entry)))
}

impl Scene {
    fn new(change: fn(&mut Self)) -> Self {
        let mut scene = Self {
            db: entry(DB.0, "db"),
            purpose: Purpose::Apply,
            scope: Scope::default(),
            protects: Vec::new(),
            forgets: Vec::new(),
            undecided: Vec::new(),
            has_ended: true,
            survey: None,
            declared: None,
            step_has_failed: false,
            delete_has_failed: false,
            records: Vec::new(),
            preview: None,
        };
        scene.db.edges.provider = Some(HOME);
        change(&mut scene);
        scene
    }

    fn with<T>(&self, judge: impl FnOnce(Facts, &Arc<Entry>) -> T) -> T {
        let mut state = State::default();
        let header = Change::Header(Header { next_entry: 9, ..Header::default() });
        let stored = [provider(HOME, "home"), provider(ELSEWHERE, "away"), self.db.clone()];
        for change in stored.map(put).into_iter().chain([header]).chain(self.records.clone()) {
            state.apply(change);
        }
        let options = RunOptions {
            scope: self.scope.clone(),
            protects: self.protects.clone(),
            forgets: self.forgets.clone(),
            ..RunOptions::default()
        };
        let setup = Arc::new(Setup::new(stack(), options, &state));
        let rules = Rules { setup, purpose: self.purpose, follows_apply: false };
        let journal = Journal::new(state);
        let (declared, plan) = (self.declarations(&rules, &journal), self.plan(&journal));
        let facts = Facts {
            rules: &rules,
            journal: &journal,
            plan: &plan,
            declared: &declared,
            deletes: self,
        };
        judge(facts, journal.entry(self.db.id).unwrap())
    }

    fn declarations(&self, rules: &Rules, journal: &Journal) -> Declarations {
        let findings =
            Findings { survey: self.survey.clone().map(Arc::new), ..Findings::default() };
        let mut declared = Declarations::new(rules.clone(), journal, &findings);
        let home = provider(HOME, "home").urn;
        let node = |registration: Registration, kind| {
            let protect = registration.options.protect.unwrap_or_default();
            let options =
                ResolvedOptions { protect, provider: Some(home.clone()), ..Default::default() };
            Node {
                options: Some(options.into()),
                ..Node::new(Arc::new(registration), Role::Stored(kind), None)
            }
        };
        let graph = &mut declared.graph;
        graph.add(node(registration("new", &[]), Kind::Managed));
        if let Some(options) = self.declared.clone() {
            graph.add(node(
                Registration { options: options.into(), ..registration("db", &[]) },
                Kind::Managed,
            ));
            if self.db.status != Status::Replaced {
                graph.claim(OWN, DB);
            }
            if self.step_has_failed {
                graph[OWN].result = Some(Err(Failed::default()));
            }
        }
        if self.db.id != HOME {
            let id = graph.add(node(
                Registration { urn: home.clone(), ..registration("p", &[]) },
                Kind::Provider,
            ));
            graph.claim(id, HOME);
        }
        declared.program.undecided = UrnPatterns::new(&self.undecided);
        if self.has_ended {
            declared.program.set_activity(Activity::Succeeded);
            declared.program.analysed = true;
        }
        declared
    }

    fn plan(&self, state: &State) -> PlanGuard {
        let mut guard = PlanGuard::default();
        if let Some(shown) = &self.preview {
            let mut plan = Plan::new(state, &self.scope);
            if *shown != Shown::Kept {
                plan.add_destroy(&self.db);
            }
            if *shown == Shown::Forgotten {
                plan.add_forget(&self.db);
            }
            guard.binding.previewed = Some(Arc::new(plan));
        }
        guard
    }

    fn declare(&mut self) -> &mut ResourceOptions {
        self.declared.get_or_insert_default()
    }

    fn mark(&mut self) {
        self.records.push(Change::Pending(DB, Some(Pending::Marked)));
    }

    /// The program is still running, and a survey has seen it to its end.
    fn surveyed(&mut self) -> &mut Survey {
        self.has_ended = false;
        self.survey.get_or_insert_default()
    }

    /// A survey has looked up `asked`, and found `object` in `db`'s place.
    fn imports(&mut self, asked: &str, object: &Object) {
        let Entry { urn, object: settings, .. } = provider(HOME, "home");
        let spec = ProviderSpec { urn, id: None, settings: settings.inputs.clone() };
        self.surveyed().imports.add_found(
            "cloud:index:Thing",
            asked.into(),
            object,
            Arc::new(spec),
        );
    }

    fn import_db(&mut self) {
        self.imports("db", &self.db.object.clone());
    }
}

type Edit = fn(&mut Scene);
type Case = (&'static str, Edit, Option<Objection>);

#[track_caller]
fn assert_table(ground: impl Request, base: Edit, table: &[Case]) {
    for (name, change, expected) in table {
        let mut scene = Scene::new(base);
        change(&mut scene);
        assert_eq!(scene.with(|facts, db| approve(facts, db, ground).err()), *expected, "{name}");
    }
}

const AS_IT_IS: Edit = |_| {};
const PROTECTED: Edit = |it| it.db.options.protect = true;
const RETAINED: Edit = |it| it.db.options.retain_on_delete = true;
const EXCLUDED: Edit = |it| it.scope.excludes = vec!["db".into()];
const DECLARED: Edit = |it| _ = it.declare();
const RUNNING: Edit = |it| it.has_ended = false;

#[test]
fn nothing_gets_past_protection_or_the_preview() {
    let table: &[Case] = &[
        ("as it is", AS_IT_IS, None),
        ("protected", PROTECTED, Some(Protected)),
        ("protected for this run", |it| it.protects = vec!["db".into()], Some(Prevented)),
        ("shown", |it| it.preview = Some(Shown::Deleted), None),
        ("not shown", |it| it.preview = Some(Shown::Kept), Some(NotShown(Bound::Previewed))),
    ];
    assert_table(Ground::Last, AS_IT_IS, table);
    assert_table(Ground::Early, AS_IT_IS, table);
    assert_table(Ground::Marked, Scene::mark, table);
    assert_table(Ground::Awaited, AS_IT_IS, table);
    assert_table(Ground::Conflict(NEW), AS_IT_IS, table);
    assert_table(Ground::Conflict(OWN), DECLARED, table);
    assert_table(Ground::MakesRoom { node: NEW, remade: false }, AS_IT_IS, table);
    assert_table(Ground::MakesRoom { node: NEW, remade: true }, DECLARED, table);
    assert_table(Replacement::Of(OWN), |it| it.declare().protect = Some(true), table);
    assert_table(Replacement::ByImport, DECLARED, table);
}

#[test]
fn the_last_deletes_take_only_what_the_whole_program_has_dropped() {
    let table: &[Case] = &[
        ("declared", DECLARED, Some(Declared)),
        ("the program has not ended", RUNNING, Some(Uncertain)),
        ("a survey is not enough", |it| _ = it.surveyed(), Some(Uncertain)),
        ("undecided in an apply", |it| it.undecided = vec!["db".into()], Some(Uncertain)),
        (
            "undecided in a preview",
            |it| (it.purpose, it.undecided) = (Purpose::Preview, vec!["db".into()]),
            Some(Undecided),
        ),
        (
            "the run's protection is not an old half's",
            |it| (it.db.status, it.protects) = (Status::Replaced, vec!["db".into()]),
            None,
        ),
        (
            "a preview need not be sure",
            |it| (it.purpose, it.has_ended) = (Purpose::Preview, false),
            None,
        ),
        ("excluded", EXCLUDED, Some(LeftOut)),
        ("not targeted", |it| it.scope.targets = vec!["new".into()], Some(LeftOut)),
        ("its delete has failed", |it| it.delete_has_failed = true, Some(DeleteFailed)),
        (
            "an old half needs no certainty",
            |it| (it.db.status, it.has_ended) = (Status::Replaced, false),
            None,
        ),
        (
            "an old half whose successor has failed",
            |it| {
                (it.db.status, it.declared, it.step_has_failed) =
                    (Status::Replaced, Some(Default::default()), true)
            },
            Some(SuccessorFailed),
        ),
        (
            "protected, with no object",
            |it| (it.db.status, it.db.options.protect) = (Status::Vacant, true),
            None,
        ),
        (
            "protected, but only read",
            |it| (it.db.kind, it.db.options.protect) = (Kind::External, true),
            None,
        ),
        (
            "the provider of a create in doubt",
            |it| {
                it.records.push(Change::Intent(DB, Some(intent_to_create(it.db.clone()))));
                it.db = provider(HOME, "home");
            },
            Some(NeededForDoubt),
        ),
    ];
    assert_table(Ground::Last, AS_IT_IS, table);
}

#[test]
fn an_early_delete_takes_certainty_that_nothing_wants_the_object() {
    let table: &[Case] = &[
        ("surveyed", |it| _ = it.surveyed(), None),
        ("neither ended nor surveyed", RUNNING, Some(Uncertain)),
        (
            "a callback did not run",
            |it| it.surveyed().skipped_callbacks.push(Source::default()),
            Some(Uncertain),
        ),
        ("declared", DECLARED, Some(Declared)),
        ("declared in the survey", |it| _ = it.surveyed().urns.insert(urn("db")), Some(Declared)),
        ("excluded", EXCLUDED, Some(LeftOut)),
        ("excluded by a name in the program", |it| it.surveyed().excluded.push(DB), Some(LeftOut)),
        ("imported under another name", Scene::import_db, Some(MayBeImported)),
        (
            "its name is looked up",
            |it| it.imports("db", &Object::default()),
            Some(MayBeImportedByName),
        ),
        ("its delete has failed", |it| it.delete_has_failed = true, Some(DeleteFailed)),
    ];
    for ground in [Ground::Early, Ground::Conflict(NEW)] {
        assert_table(ground, AS_IT_IS, table);
    }
}

#[test]
fn a_marker_needs_no_certainty_but_yields_to_an_import() {
    let table: &[Case] = &[
        ("declared", DECLARED, None),
        ("the program has not ended", RUNNING, None),
        ("the marker is gone", |it| it.records.clear(), Some(Uncertain)),
        ("excluded", EXCLUDED, Some(LeftOut)),
        ("imported", |it| it.declare().import_id = Some("db".into()), Some(Vetoed(Veto::Imported))),
        ("imported under another name", Scene::import_db, Some(MayBeImported)),
    ];
    assert_table(Ground::Marked, Scene::mark, table);
}

#[test]
fn an_awaited_delete_is_of_something_dropped() {
    let table: &[Case] = &[
        ("declared", DECLARED, Some(Declared)),
        ("the program has not ended", RUNNING, Some(Uncertain)),
        (
            "a marker stands for certainty",
            |it| {
                it.mark();
                it.has_ended = false;
            },
            None,
        ),
        ("retained", RETAINED, Some(Retained)),
        ("excluded", EXCLUDED, Some(LeftOut)),
    ];
    assert_table(Ground::Awaited, AS_IT_IS, table);
}

#[test]
fn a_conflict_deletes_only_what_could_be_in_the_way() {
    let table: &[Case] = &[
        ("retained", RETAINED, Some(Retained)),
        ("in another place", |it| it.db.edges.provider = Some(ELSEWHERE), Some(OtherPlace)),
        (
            "told to create first",
            |it| it.declare().delete_before_replace = Some(false),
            Some(Vetoed(Veto::CreatesFirst)),
        ),
    ];
    assert_table(Ground::Conflict(OWN), DECLARED, table);
    assert_table(Ground::Conflict(NEW), AS_IT_IS, &[("retained", RETAINED, Some(Retained))]);
}

#[test]
fn a_dependent_goes_first_only_if_it_can_be_made_again() {
    let table: &[Case] = &[
        (
            "told to create first",
            |it| it.declare().delete_before_replace = Some(false),
            Some(Vetoed(Veto::CreatesFirst)),
        ),
        ("imported", |it| it.declare().import_id = Some("db".into()), Some(Vetoed(Veto::Imported))),
        ("excluded", EXCLUDED, Some(LeftOut)),
        ("its step is over", |it| it.step_has_failed = true, Some(StepIsOver)),
        (
            "a link to it cannot be set back",
            |it| {
                let (path, null) = (PropertyPath::key("peer"), Value::Null);
                let link = Link {
                    path,
                    initial: null.clone(),
                    value: null,
                    reads: vec![],
                    sources: vec![DB],
                };
                it.records.push(put(Entry { links: vec![link], ..entry(3, "app") }));
                it.scope.excludes = vec!["app".into()];
            },
            Some(HolderLeftOut(urn("app"))),
        ),
    ];
    assert_table(Ground::MakesRoom { node: NEW, remade: true }, DECLARED, table);
    let table: &[Case] = &[("it is declared after all", DECLARED, Some(Declared))];
    assert_table(Ground::MakesRoom { node: NEW, remade: false }, AS_IT_IS, table);
}

#[test]
fn a_replacement_may_lift_protection_but_not_that_of_an_import() {
    let imported: Edit = |it| it.db.options.import_id = Some("db".into());
    let table: &[Case] = &[
        ("the program no longer protects it", AS_IT_IS, None),
        ("an import protected it", imported, Some(ProtectedImport)),
        (
            "and the program turns that off",
            |it| (it.db.options.import_id, it.declare().protect) = (Some("db".into()), Some(false)),
            None,
        ),
        (
            "the program imports it",
            |it| it.declare().import_id = Some("db".into()),
            Some(Vetoed(Veto::Imported)),
        ),
    ];
    let protected: Edit =
        |it| (it.db.options.protect, it.declared) = (true, Some(Default::default()));
    assert_table(Replacement::Of(OWN), protected, table);
}

#[test]
fn a_namesake_is_not_the_object() {
    let with_arn = |arn| Object { outputs: properties(&[("arn", arn)]), ..Object::default() };
    let stored: Edit =
        |it| Arc::make_mut(&mut it.db.object).outputs = properties(&[("arn", "ours")]);
    assert_table(Finding::Object(&with_arn("ours")), stored, &[("the same", AS_IT_IS, None)]);
    assert_table(
        Finding::Object(&with_arn("theirs")),
        stored,
        &[("another", AS_IT_IS, Some(Namesake))],
    );
}

#[test]
fn an_entry_that_reads_alike_stops_a_removal_if_it_is_protected_or_may_be_elsewhere() {
    let mut other = entry(3, "copy");
    other.edges.provider = Some(HOME);
    let moved: Edit = |it| it.db.edges.provider = Some(ELSEWHERE);
    let table: &[Case] =
        &[("here", AS_IT_IS, None), ("elsewhere", moved, Some(PlaceUnsettled(urn("copy"))))];
    assert_table(Finding::Duplicate { other: &other, user_has_said: false }, AS_IT_IS, table);
    let duplicate = Finding::Duplicate { other: &other, user_has_said: true };
    assert_table(duplicate, moved, &[("the user has said", AS_IT_IS, None)]);

    assert_table(Finding::Lookalike(&other), AS_IT_IS, &[("unprotected", AS_IT_IS, None)]);
    other.options.protect = true;
    let table: &[Case] = &[("protected", AS_IT_IS, Some(MayBeProtected(urn("copy"))))];
    assert_table(Finding::Lookalike(&other), AS_IT_IS, table);
}

#[test]
fn the_call_itself_is_approved_once_more() {
    let approved =
        |change| Scene::new(change).with(|facts, db| approve(facts, db, Ground::Last).unwrap());
    let table: &[Case] = &[
        ("as it was", AS_IT_IS, None),
        ("protected since", PROTECTED, Some(Protected)),
        ("retained since", RETAINED, Some(Retained)),
        ("only to be forgotten", |it| it.preview = Some(Shown::Forgotten), Some(ShownAsForgotten)),
    ];
    assert_table(Call(&approved(AS_IT_IS)), AS_IT_IS, table);
    let retained = approved(RETAINED);
    assert!(!retained.deletes_object());
    assert_table(Call(&retained), AS_IT_IS, &[("retained then", AS_IT_IS, Some(Retained))]);
}
