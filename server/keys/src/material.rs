//! Keys that are a file's content, or a command's output.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use zeroize::Zeroizing;

use crate::KeyError;

const SHORTEST_KEY: usize = 32;
const LONGEST_KEY: u64 = 64 * 1024;
const HOW_TO_MAKE: &str = "`openssl rand -hex 32` prints a good key";

pub type Material = Zeroizing<Vec<u8>>;

/// The keys that a file stands for: at least one, and a new copy of a data key takes the first.
pub fn from_file(path: &Path) -> Result<Vec<Material>, KeyError> {
    let refuse = |problem| KeyError(format!("the key file {} {problem}", path.display()));
    let content = std::fs::File::open(path).and_then(read).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => refuse(format!(
            "does not exist. Name the store's key with --key-file, restore it from a backup, \
             or ask someone who has a key for `resmon key add`. For a new store, set RESMON_PASSPHRASE or make the file: {HOW_TO_MAKE}"
        )),
        _ => refuse(format!("cannot be read: {error}")),
    })?;
    readings(&content).map_err(refuse)
}

/// As [`from_file`]. The command keeps the terminal and standard error, since it may have to ask.
pub fn from_command(command: &str) -> Result<Vec<Material>, KeyError> {
    let run = || {
        let mut shell = Command::new("/bin/sh");
        let mut child =
            shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let output = child.stdout.take().map(read).transpose()?.unwrap_or_default();
        io::Result::Ok((child.wait()?, output))
    };
    match run() {
        Ok((status, output)) if status.success() || output.len() as u64 > LONGEST_KEY => {
            readings(&output).map_err(|it| KeyError(format!("the key command's output {it}")))
        }
        Ok((status, _)) => Err(KeyError(format!("the key command failed ({status})"))),
        Err(error) => Err(KeyError(format!("cannot run the key command: {error}"))),
    }
}

fn read(source: impl Read) -> io::Result<Material> {
    let mut content = Zeroizing::new(Vec::new());
    source.take(LONGEST_KEY + 1).read_to_end(&mut content)?;
    Ok(content)
}

/// The text comes first, which stays the same however an editor saves it. The bytes are a key too,
/// since a key need not be text, and older stores took a byte-order mark for part of theirs.
/// The white space around either does not count.
fn readings(content: &[u8]) -> Result<Vec<Material>, String> {
    if content.len() as u64 > LONGEST_KEY {
        return Err(format!("is too large to be a key. {HOW_TO_MAKE}"));
    }
    let mut keys = Vec::new();
    if let Ok(text) = resmon_model::decode(content) {
        let text = Zeroizing::new(text.into_owned());
        keys.push(Zeroizing::new(text.trim_ascii().as_bytes().to_vec()));
    }
    keys.push(Zeroizing::new(content.trim_ascii().to_vec()));
    keys.retain(|key| key.len() >= SHORTEST_KEY);
    if keys.is_empty() {
        return Err(format!(
            "holds fewer than {SHORTEST_KEY} bytes without the white space at its ends. {HOW_TO_MAKE}"
        ));
    }
    Ok(keys)
}
