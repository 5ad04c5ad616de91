//! The engine's shape, as `docs/architecture.md` gives it, read from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;

/// The source of each module, by its path, without its tests.
fn modules() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(|it| it.unwrap().into_path()) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        if file.is_file() && !["tests", "testing", "lib", "mod"].iter().any(|it| name.ends_with(it))
        {
            let source = std::fs::read_to_string(&file).unwrap();
            let source = source.split("#[cfg(test)]").next().unwrap();
            modules.insert(name.to_str().unwrap().replace('/', "::"), source.into());
        }
    }
    modules
}

/// Pairs of a module and one that it imports.
fn imports() -> BTreeSet<(String, String)> {
    let (modules, mut imports) = (modules(), BTreeSet::new());
    let paths = Regex::new(r"crate::((?:[a-z_]+::)*)(?:\{([^}]*)\}|(\w+))").unwrap();
    for (module, source) in &modules {
        assert!(!source.contains("super::"), "{module} imports by a relative path");
        for path in paths.captures_iter(source) {
            let items = path.get(2).or(path.get(3)).unwrap().as_str().split(',').map(str::trim);
            for item in items.filter(|item| !item.is_empty()) {
                let full = format!("{}{item}::", &path[1]);
                let target = modules.keys().find(|it| full.starts_with(&format!("{it}::")));
                let target =
                    target.unwrap_or_else(|| panic!("{module} takes {full} from a re-export"));
                imports.insert((module.clone(), target.clone()));
            }
        }
    }
    imports
}

fn cycles<'a>(edges: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Vec<&'a str>> {
    let graph: DiGraphMap<&str, ()> = edges.collect();
    kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1).collect()
}

#[test]
fn no_files_import_one_another_in_a_cycle() {
    let imports = imports();
    assert!(imports.contains(&("delete::removals".into(), "delete::approve".into())));
    let files = imports.iter().map(|(from, to)| (from.as_str(), to.as_str()));
    assert_eq!(cycles(files), Vec::<Vec<&str>>::new());
}

#[test]
fn no_part_imports_one_above_it() {
    let top_down = [
        "run", "pass", "steps", "goals", "cycles", "evaluate", "delete", "reading", "doubts",
        "outputs", "declared", "base",
    ];
    let row = |module: &str| {
        let part = module.split("::").next().unwrap();
        top_down.iter().position(|it| *it == part).unwrap_or(top_down.len())
    };
    for (from, to) in imports() {
        assert!(row(&from) <= row(&to), "{from} imports {to}");
    }
}

#[test]
fn each_of_these_stands_only_where_it_should() {
    let modules = modules();
    let table: [(&str, &[&str]); 5] = [
        (r"impl Pass\b", &["pass::routing", "pass::stages"]),
        (r"Box<dyn ", &[]),
        (r"\bApproved \{\s+entry", &["delete::approve"]),
        (r"Request::Delete\(Delete", &["delete::execute"]),
        // Words, flags and commands belong to `resmon-problem`.
        (r#"Diagnostic::new\(|"[^"\n]*(`resmon |--[a-z]+)"#, &[]),
    ];
    for (pattern, expected) in table {
        let pattern = Regex::new(pattern).unwrap();
        let found = modules.iter().filter(|(_, source)| pattern.is_match(source));
        assert_eq!(found.map(|(module, _)| module).collect::<Vec<_>>(), expected, "{pattern}");
    }
}
