//! `store.json`. Processes that change it take turns, by a lock on the store's folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::StoreError;
use crate::backend::Manifest;
use crate::files::{self, failed};
use crate::version::store_id;

const NAME: &str = "store.json";

pub struct ManifestFile {
    path: PathBuf,
    /// The folders that show a store to be in use. A new store has the first.
    areas: [PathBuf; 2],
    /// That of the store that was opened.
    id: OnceLock<Option<String>>,
}

pub fn is_store(root: &Path) -> bool {
    root.join(NAME).exists()
}

impl ManifestFile {
    pub fn new(root: &Path, areas: [&str; 2]) -> Self {
        Self { path: root.join(NAME), areas: areas.map(|it| root.join(it)), id: OnceLock::new() }
    }

    /// `None` if there is no store yet.
    pub fn open(&self) -> Result<Option<Manifest>, StoreError> {
        let has_files = |area| fs::read_dir(area).is_ok_and(|mut list| list.next().is_some());
        // In this order, since another process may be making the store.
        let (is_in_use, document) = (self.areas.iter().any(has_files), self.read()?);
        match document {
            Some(document) => Ok(Some(self.opened(document))),
            None if is_in_use => Err(missing(&self.path)),
            None => Ok(None),
        }
    }

    /// Makes a new store, or opens that of whoever got there first.
    pub fn initialize(&self, document: &str) -> Result<Manifest, StoreError> {
        let _turn = self.turn()?;
        if let Some(manifest) = self.open()? {
            return Ok(manifest);
        }
        files::make_folder(&self.areas[0])
            .and_then(|()| files::write_new(&self.path, document.as_bytes()))
            .map_err(failed(files::parent(&self.path)))?;
        Ok(self.opened(document.into()))
    }

    pub fn swap(&self, old: &[u8], new: &str) -> Result<bool, StoreError> {
        let _turn = self.turn()?;
        if self.read()?.as_deref() != Some(old) {
            return Ok(false);
        }
        files::write_over(&self.path, new.as_bytes()).map_err(failed(&self.path))?;
        Ok(true)
    }

    /// False if the store has been removed since it was opened, or another has taken its place.
    pub fn is_same_store(&self) -> bool {
        self.read().ok().flatten().is_some_and(|now| Some(&store_id(&now)) == self.id.get())
    }

    fn opened(&self, document: Vec<u8>) -> Manifest {
        self.id.get_or_init(|| store_id(&document));
        Manifest { document, origin: self.path.display().to_string() }
    }

    fn read(&self) -> Result<Option<Vec<u8>>, StoreError> {
        match fs::read(&self.path) {
            Ok(document) => Ok(Some(document)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed(&self.path)(error)),
        }
    }

    fn turn(&self) -> Result<File, StoreError> {
        let root = files::parent(&self.path);
        let folder = files::make_folder(root).and_then(|()| File::open(root));
        folder.and_then(|folder| folder.lock().map(|()| folder)).map_err(failed(root))
    }
}

pub fn missing(path: &Path) -> StoreError {
    StoreError::Damaged(format!("{} is missing", path.display()))
}
