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

#[derive(Default)]
pub struct OwnFiles {
    known: BTreeSet<PathBuf>,
    /// In how many runs in a row each of the others has changed.
    streaks: BTreeMap<PathBuf, u32>,
    runs: u32,
}

#[derive(Default)]
pub struct Verdict {
    pub edits: Vec<PathBuf>,
    /// Those that are from now on taken for the run's, on their behaviour alone.
    pub suspects: Vec<PathBuf>,
}

impl OwnFiles {
    /// Files that the stack has as resources.
    pub fn add_managed(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.known.extend(paths);
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.known.contains(path)
    }

    /// `was_idle` says that the run changed no object.
    pub fn after_run(&mut self, changes: Vec<Change>, was_idle: bool) -> Verdict {
        self.runs += 1;
        let (before, mut verdict) = (std::mem::take(&mut self.streaks), Verdict::default());
        for Change { path, is_new } in changes {
            let is_source = has_ending(&path, &SOURCE_ENDINGS);
            if self.known.contains(&path) || self.runs == 1 && is_new && !is_source {
                self.known.insert(path);
                continue;
            }
            // Someone who saves during every run has at least some of them change something.
            let streak =
                if is_source && !was_idle { 1 } else { before.get(&path).unwrap_or(&0) + 1 };
            if streak >= if is_source { 4 } else { 2 } {
                self.known.insert(path.clone());
                verdict.suspects.push(path);
            } else {
                self.streaks.insert(path.clone(), streak);
                verdict.edits.push(path);
            }
        }
        verdict
    }

    /// No run writes between runs, so all of these are edits.
    pub fn between_runs(&mut self, changes: Vec<Change>) -> Vec<PathBuf> {
        let paths = Vec::from_iter(changes.into_iter().map(|it| it.path));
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
        assert_eq!(reruns("run.log", false, false), 1);
        assert_eq!(reruns("generated.py", true, true), 3);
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
