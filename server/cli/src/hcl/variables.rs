//! The values that a run gives a configuration's variables. Any of them may be a secret.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io, path};

use resmon_model::WITHHELD;
use resmon_scratch::Folder;
use sha2::{Digest, Sha256};

use super::evaluator::Source;
use super::folder::automatic_variable_files;
use crate::args::Variable;
use crate::failure::{Failure, Result};
use crate::files;
use crate::hints::path_text;

pub struct Variables {
    pub sources: Vec<Source>,
    /// Copies of what came through pipes, which every pass has to read again.
    copies: Vec<Folder>,
}

impl Variables {
    /// `root` is where the program will run, which need not be where the files were named.
    pub fn read(given: &[Variable], root: &Path) -> Result<Self> {
        let mut variables = Self { sources: Vec::new(), copies: Vec::new() };
        for variable in given {
            let source = match variable {
                Variable::Value(pair) if variable.name().is_some() => Source::Flag(pair.clone()),
                Variable::Value(_) => return Err(Failure::invalid("--var takes NAME=VALUE")),
                Variable::File(file) => {
                    let path = variables.lasting(file);
                    let path = path.map_err(|error| Failure::unreadable(file, error))?;
                    Source::File(path_text(path.strip_prefix(root).unwrap_or(&path)))
                }
            };
            variables.sources.push(source);
        }
        Ok(variables)
    }

    fn lasting(&mut self, path: &Path) -> io::Result<PathBuf> {
        let file = File::open(path)?;
        // Such a name as /dev/stdin means another file to the program.
        if file.metadata()?.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc") {
            return path::absolute(path);
        }
        let (content, folder) = (files::read_within_limit(file)?, Folder::new()?);
        let copy = folder.path().join(path.file_name().unwrap_or("piped".as_ref()));
        fs::write(&copy, content)?;
        self.copies.push(folder);
        Ok(copy)
    }

    /// A digest of every source of values, by a name for people, for a saved plan to be held to.
    /// `config` is the project's own. The `ephemeral` variables are meant to differ.
    pub fn premises(
        &self,
        root: &Path,
        config: impl Iterator<Item = (String, String)>,
        ephemeral: &[String],
    ) -> Result<BTreeMap<String, String>> {
        let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let digest_of_file = |name: &str| {
            let path = root.join(name);
            fs::read(&path).map(|it| digest(&it)).map_err(|error| Failure::unreadable(&path, error))
        };
        let mut premises = BTreeMap::new();
        for (name, value) in env::vars_os() {
            if let Some(name) = name.to_str().filter(|name| name.starts_with("TF_VAR_")) {
                premises.insert(name.into(), digest(value.as_bytes()));
            }
        }
        for (name, value) in config {
            let premise =
                if value.contains(WITHHELD) { WITHHELD.into() } else { digest(value.as_bytes()) };
            premises.insert(format!("config {name}"), premise);
        }
        for name in automatic_variable_files(root) {
            premises.insert(name.clone(), digest_of_file(&name)?);
        }
        let mut files = 0;
        for source in &self.sources {
            let (name, digest) = match source {
                Source::File(name) => {
                    files += 1;
                    (format!("--var-file number {files}"), digest_of_file(name)?)
                }
                // Its place among the files decides whether it wins.
                Source::Flag(pair) => {
                    let name = pair.split('=').next().unwrap_or_default();
                    (format!("--var {name}"), digest(format!("{files} {pair}").as_bytes()))
                }
            };
            premises.insert(name, digest);
        }
        for name in ephemeral {
            for source in ["TF_VAR_", "config ", "--var "] {
                premises.remove(&format!("{source}{name}"));
            }
        }
        Ok(premises)
    }
}
