//! Lists the repository's files that go into the binary.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

const EMBEDDED: [&str; 15] = [
    "server/templates/files",
    "client-sdk/python/src/resmon",
    "client-sdk/python/pyproject.toml",
    "client-sdk/typescript/src",
    "client-sdk/typescript/package.json",
    "client-sdk/go",
    "client-sdk/rust/src",
    "client-sdk/rust/Cargo.toml",
    "proto/src",
    "proto/resmon",
    "proto/build.rs",
    "proto/Cargo.toml",
    "Cargo.toml",
    "Cargo.lock",
    "LICENSE",
];

/// Leaves out what tools and editors leave behind, such as compiled Python.
const ENDINGS: [&str; 17] = [
    "go", "in", "json", "lock", "mod", "proto", "py", "pyi", "rs", "sh", "sum", "tf", "toml", "ts",
    "typed", "yaml", "LICENSE",
];

fn main() -> Result<(), Box<dyn Error>> {
    let repository = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut list = String::new();
    for top in EMBEDDED {
        println!("cargo::rerun-if-changed=../../{top}");
        for entry in WalkDir::new(repository.join(top)).sort_by_file_name() {
            let path = entry?.into_path();
            let name = path.strip_prefix(&repository)?.to_string_lossy();
            if path.is_file() && name.rsplit('.').next().is_some_and(|it| ENDINGS.contains(&it)) {
                list += &format!("({name:?}, include_str!({path:?})),\n");
            }
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&[{list}]"))?)
}
