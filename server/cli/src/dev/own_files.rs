//! Tells the user's edits from what a run writes. No event says who wrote a file, so one that
//! changes during a run counts as an edit until there is a reason to think otherwise: the cost of
//! that is one more run, and the cost of the opposite mistake is an edit that is never applied.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::watcher::Change;

const SOURCE_ENDINGS: [&str; 16] = [
    "cjs", "cs", "go", "hcl", "java", "js", "mjs", "py", "rs", "sh", "tf", "tfvars", "tofu", "ts",
    "yaml", "yml",
];

/// Those among them that a provider may well read itself.
const READ_BY_PROVIDERS: [&str; 3] = ["sh", "yaml", "yml"];

/// A file that has changed in this many runs in a row is theirs, even if each had work to do.
const LONGEST_STREAK: u32 = 6;

#[derive(Default)]
pub struct OwnFiles {
    /// The stack has these as resources, so an edit to one is drift.
    managed: BTreeSet<PathBuf>,
    known: BTreeSet<PathBuf>,
    /// For each of the others: in how many runs in a row it has changed, and how many were idle.
    streaks: BTreeMap<PathBuf, (u32, u32)>,
    runs: u32,
}

#[derive(Default)]
pub struct Verdict {
    pub edits: Vec<PathBuf>,
    /// Those of them that count for the last time, and are from now on taken for the run's.
    pub suspects: Vec<PathBuf>,
}

impl OwnFiles {
    pub fn set_managed(&mut self, paths: Vec<PathBuf>) {
        self.known.extend(paths.iter().cloned());
        self.managed = paths.into_iter().collect();
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.known.contains(path)
    }

    /// `was_idle` says that the run changed no object, as it would have for most real edits.
    pub fn after_run(&mut self, changes: Vec<Change>, was_idle: bool) -> Verdict {
        self.runs += 1;
        let (before, mut verdict) = (std::mem::take(&mut self.streaks), Verdict::default());
        for Change { path, is_new } in changes {
            let is_source = has_ending(&path, &SOURCE_ENDINGS);
            if self.known.contains(&path) || self.runs == 1 && is_new && !is_source {
                self.known.insert(path);
                continue;
            }
            let (runs, idle) = match before.get(&path) {
                Some((runs, idle)) => (runs + 1, if was_idle { idle + 1 } else { 0 }),
                None => (1, 0),
            };
            let is_suspect =
                if is_source { idle >= 3 } else { idle >= 1 || runs >= LONGEST_STREAK };
            if is_suspect {
                self.known.insert(path.clone());
                verdict.suspects.push(path.clone());
            }
            self.streaks.insert(path.clone(), (runs, idle));
            verdict.edits.push(path);
        }
        verdict
    }

    /// No run writes between runs, so these are edits.
    pub fn between_runs(&mut self, changes: Vec<Change>) -> Vec<PathBuf> {
        let paths = changes.into_iter().map(|it| it.path).filter(|it| !self.managed.contains(it));
        let paths = Vec::from_iter(paths);
        for path in &paths {
            self.known.remove(path);
            self.streaks.remove(path);
        }
        paths
    }
}

/// Whether it is a part of the program, and so bears on resources only through their inputs.
pub fn is_program(path: &Path) -> bool {
    has_ending(path, &SOURCE_ENDINGS) && !has_ending(path, &READ_BY_PROVIDERS)
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|it| own == *it))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many runs follow the first, if each changes the file again.
    fn reruns(name: &str, is_new: bool, was_idle: bool) -> usize {
        let mut own = OwnFiles::default();
        let mut run = |is_new| own.after_run(vec![Change { path: name.into(), is_new }], was_idle);
        (0..10).take_while(|n| !run(is_new && *n == 0).edits.is_empty()).count()
    }

    #[test]
    fn a_file_that_every_run_writes_is_soon_left_alone() {
        assert_eq!(reruns("run.log", true, true), 0);
        assert_eq!(reruns("run.log", false, true), 2);
        assert_eq!(reruns("run.log", false, false), 6);
        assert_eq!(reruns("generated.py", true, true), 4);
    }

    #[test]
    fn a_program_that_is_edited_during_every_run_is_applied_every_time() {
        assert_eq!(reruns("main.py", false, false), 10);
    }

    #[test]
    fn an_edit_between_runs_clears_a_files_name() {
        let (mut own, change) =
            (OwnFiles::default(), |is_new| vec![Change { path: "data.json".into(), is_new }]);
        assert!(own.after_run(change(true), true).edits.is_empty());
        assert_eq!(own.between_runs(change(false)).len(), 1);
        assert_eq!(own.after_run(change(false), true).edits.len(), 1);
    }
}
