//! A digest of every effect of a history, so that a refactoring can show that it changed none.
//!
//! `pins.txt` has one for each seed from 0. After a change of behaviour, renew it with
//! `SIMULATION_RENEW=1 cargo test -p resmon-engine --test simulation pinned`.
//! `SIMULATION_TRACE=1` with `--nocapture` prints the effects, to compare two versions.

use std::cell::RefCell;
use std::sync::LazyLock;

use resmon_engine::{Effect, Event};
use sha2::{Digest, Sha256};

use crate::random::{for_each_seed, live_through};
use crate::twists::Twists;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulation/pins.txt");
const PINNED: u64 = 3000;

static TRACE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SIMULATION_TRACE").is_some());

thread_local! {
    static DIGEST: RefCell<Option<Sha256>> = const { RefCell::new(None) };
}

pub fn note(effect: &Effect) {
    if *TRACE {
        println!("{}", text(effect));
    }
    DIGEST.with_borrow_mut(|digest| {
        if let Some(digest) = digest {
            digest.update(text(effect));
        }
    });
}

/// What the world can see of an effect, whichever types the engine holds it in.
fn text(effect: &Effect) -> String {
    match effect {
        Effect::Call(id, _, call) => format!("{id:?} {:?} {:?}", call.provider, call.request),
        Effect::StopPass(pass, Some(plan)) => {
            format!("{pass:?} {}", String::from_utf8_lossy(&plan.to_bytes()))
        }
        Effect::Event(pass, Event::Step(it)) => {
            let head = (pass, it.id, &it.urn, it.action, it.status, it.early, it.structural);
            let details = (&it.changes, &it.source, &it.parent, &it.dependencies);
            format!("{head:?} {} {details:?}", it.reason)
        }
        Effect::Event(pass, Event::Diagnostic(it)) => {
            let hints: Vec<String> = it.hints.iter().map(ToString::to_string).collect();
            format!("{:?}", (pass, it.severity, &it.urn, &it.source, &it.message, hints))
        }
        // No history begins with a Terraform state file.
        other => format!("{other:?}").replace(", terraform: None", ""),
    }
}

fn digest_of(seed: u64) -> String {
    DIGEST.set(Some(Sha256::new()));
    live_through(seed, Twists::new(seed));
    hex::encode(&DIGEST.take().unwrap().finalize()[..4])
}

#[test]
fn histories_have_their_pinned_effects() {
    if std::env::var_os("SIMULATION_RENEW").is_some() {
        let lines: String = (0..PINNED).map(|seed| digest_of(seed) + "\n").collect();
        std::fs::write(FILE, lines).unwrap();
    }
    let pins = std::fs::read_to_string(FILE).unwrap();
    let pins: Vec<&str> = pins.lines().collect();
    for_each_seed(0..100, |seed| assert_eq!(digest_of(seed), pins[seed as usize], "seed {seed}"));
}
