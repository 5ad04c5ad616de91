//! A stack's late results, a file for each. They lie outside its folder, which may be gone.
//!
//! A file is named `TIME.UID.result`, and once it has been taken in only `TIME.UID.note` is left.

use std::fs;
use std::path::PathBuf;

use crate::StoreError;
use crate::backend::{LateRow, Uid};
use crate::files::{self, failed};

pub struct LateFolder(pub PathBuf);

impl LateFolder {
    pub fn add(&self, uid: &Uid, body: &[u8]) -> Result<(), StoreError> {
        let now = jiff::Timestamp::now().as_nanosecond();
        let path = self.0.join(format!("{now:020}.{}.result", hex::encode(uid.as_bytes())));
        files::write_new(&path, body).map_err(failed(&path))
    }

    pub fn waiting(&self) -> Result<Vec<LateRow>, StoreError> {
        let (mut paths, mut rows) = (files::starting_with(&self.0, ""), Vec::new());
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(id) = name.strip_suffix(".result")
                && let Some(Ok(uid)) = id.split_once('.').map(|(_, uid)| hex::decode(uid))
            {
                match fs::read(&path) {
                    // The holder has taken it in, and this is a reader with no lock.
                    Err(_) if !path.exists() => {}
                    body => rows.push(LateRow {
                        id: id.into(),
                        uid,
                        body: body.map_err(failed(&path))?,
                    }),
                }
            }
        }
        Ok(rows)
    }

    pub fn note(&self, id: &str, note: &str) -> Result<(), StoreError> {
        let [result, noted] = ["result", "note"].map(|kind| self.0.join(format!("{id}.{kind}")));
        if !note.is_empty() && !noted.exists() {
            files::write_new(&noted, format!("{note}\n").as_bytes()).map_err(failed(&noted))?;
        }
        fs::remove_file(&result).and_then(|()| files::sync_folder(&self.0)).map_err(failed(&result))
    }
}
