//! `resmon:local:File`

use std::fs::{self, Metadata, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::{Create, Delete, Diff, Import, Made, ProviderError, Update};
use resmon_model::{Excess, Object, Properties, Value};
use resmon_provider::Result;
use resmon_scratch::Draft;
use sha2::{Digest, Sha256};

use crate::paths::{self, cannot, inspect, location};
use crate::resource::{
    Resource, Scope, blocking, flag, is_secret, outputs, required_text, text, unchanged,
};
use crate::schema::{self, Attribute, Shape, optional, required};

const ATTRIBUTES: &[Attribute] = &[
    required("path", Shape::PublicPath),
    required("content", Shape::Text),
    optional("mode", Shape::Mode),
    optional("overwrite", Shape::Flag),
];

pub struct File;

#[async_trait]
impl Resource for File {
    fn check(&self, inputs: Properties) -> Result<Properties> {
        schema::check(ATTRIBUTES, inputs)
    }

    async fn diff(&self, scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
        paths::diff(scope, prior, inputs).await
    }

    async fn create(&self, scope: &Scope, request: Create) -> Result<Made> {
        let id = paths::destination(scope, &request.inputs).await?;
        let outputs = expected_outputs(id.as_deref(), &request.inputs);
        if !request.preview {
            let path = location(id.as_deref())?;
            blocking(move || create(&path, &request.inputs)).await?;
        }
        Ok(Made { id: if request.preview { None } else { id }, outputs, ..Made::default() })
    }

    async fn update(&self, _scope: &Scope, request: Update) -> Result<Made> {
        let Update { prior, inputs, preview, .. } = request;
        let place = prior.id.as_deref().or(text(&prior.outputs, "absolute_path"));
        let outputs = expected_outputs(place, &inputs);
        if !preview {
            blocking(move || update(&prior, &inputs)).await?;
        }
        Ok(Made { outputs, ..Made::default() })
    }

    async fn delete(&self, _scope: &Scope, request: Delete) -> Result<()> {
        let path = location(request.prior.id.as_deref())?;
        blocking(move || {
            // Whatever else has taken the file's place is not ours.
            if inspect(&path)?.is_some_and(|found| found.is_file()) {
                match fs::remove_file(&path) {
                    Err(error) if paths::is_absent(&error) => {}
                    removed => removed.map_err(cannot("delete", &path))?,
                }
                paths::sync_parent(&path);
            }
            Ok(())
        })
        .await
    }

    async fn read(&self, scope: &Scope, prior: Arc<Object>) -> Result<Option<Object>> {
        let limit = scope.context.limits.max_resource_bytes;
        blocking(move || {
            let found = contents(&location(prior.id.as_deref())?, limit)?;
            Ok(found.map(|(metadata, bytes)| observe(&prior, &metadata, &bytes)))
        })
        .await
    }

    async fn import(&self, scope: &Scope, request: Import) -> Result<Option<Object>> {
        let mut object = paths::to_import(scope, request).await?;
        let limit = scope.context.limits.max_resource_bytes;
        blocking(move || {
            let path = location(object.id.as_deref())?;
            let Some((metadata, bytes)) = contents(&path, limit)? else { return Ok(None) };
            if str::from_utf8(&bytes).is_err() {
                return Err(ProviderError::new(format!("{} is not UTF-8 text", path.display())));
            }
            // With no word from a program, a file that others may not read is taken for a secret.
            let private = paths::mode_of(&metadata) & 0o004 == 0;
            object.inputs.get_or_insert("content", Value::Null.secret_if(private));
            Ok(Some(observe(&object, &metadata, &bytes)))
        })
        .await
    }
}

/// A file that already has the content is taken over, which makes a retry safe.
fn create(path: &Path, inputs: &Properties) -> Result<()> {
    let content = required_text(inputs, "content")?;
    match inspect(path)? {
        None => write(path, inputs, None),
        Some(found) if !found.is_file() => Err(paths::in_the_way(path, &found)),
        Some(found) if flag(inputs, "overwrite") => write(path, inputs, Some(&found)),
        Some(found)
            if found.len() == content.len() as u64
                && fs::read(path).map_err(cannot("read", path))? == content.as_bytes() =>
        {
            adjust_mode(path, inputs, &found)
        }
        Some(_) => Err(already_exists(path)),
    }
}

fn update(prior: &Object, inputs: &Properties) -> Result<()> {
    let path = location(prior.id.as_deref())?;
    match inspect(&path)? {
        Some(found) if !found.is_file() => Err(paths::in_the_way(&path, &found)),
        Some(found) if unchanged("content", &prior.inputs, inputs) => {
            adjust_mode(&path, inputs, &found)
        }
        found => write(&path, inputs, found.as_ref()),
    }
}

/// Puts the file in place in one step. Only a file that was `found` there is replaced.
fn write(path: &Path, inputs: &Properties, found: Option<&Metadata>) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(cannot("make the directory", parent))?;
    let failed = cannot("write", path);
    let draft = Draft::inside(parent, 0o600).map_err(&failed)?;
    let mut file = draft.file();
    file.write_all(required_text(inputs, "content")?.as_bytes()).map_err(&failed)?;
    let permissions = Permissions::from_mode(mode(inputs, found));
    file.set_permissions(permissions).map_err(cannot("set the mode of", path))?;
    file.sync_all().map_err(&failed)?;
    let placed = if found.is_some() { draft.replace(path) } else { draft.place(path) };
    placed.map_err(|refusal| match refusal.kind() {
        ErrorKind::AlreadyExists => already_exists(path),
        _ => failed(refusal),
    })?;
    paths::sync_parent(path);
    Ok(())
}

fn adjust_mode(path: &Path, inputs: &Properties, found: &Metadata) -> Result<()> {
    let mode = mode(inputs, Some(found));
    if mode == paths::mode_of(found) { Ok(()) } else { paths::set_mode(path, mode) }
}

/// Unless told otherwise a file keeps its mode, but secret content is for its owner alone.
fn mode(inputs: &Properties, found: Option<&Metadata>) -> u32 {
    let allowed = if is_secret(inputs, "content") { 0o700 } else { 0o777 };
    paths::wanted_mode(inputs).unwrap_or(found.map_or(0o644, paths::mode_of) & allowed)
}

fn already_exists(path: &Path) -> ProviderError {
    paths::conflict(format!(
        "{} already exists, with other content: import it, or set `overwrite: true` to replace it",
        path.display()
    ))
}

fn contents(path: &Path, limit: usize) -> Result<Option<(Metadata, Vec<u8>)>> {
    let Some(found) = inspect(path)?.filter(Metadata::is_file) else { return Ok(None) };
    let mut bytes = Vec::new();
    if found.len() <= limit as u64 {
        // It may be growing.
        let read = |file: fs::File| file.take(limit as u64 + 1).read_to_end(&mut bytes);
        if fs::File::open(path).and_then(read).map_err(cannot("read", path))? <= limit {
            return Ok(Some((found, bytes)));
        }
    }
    Err(ProviderError::new(format!("{} is {}", path.display(), Excess::Bytes(limit))))
}

/// `prior` as it stands on disk.
fn observe(prior: &Object, metadata: &Metadata, bytes: &[u8]) -> Object {
    let mut inputs = prior.inputs.clone();
    let content = Value::from(String::from_utf8_lossy(bytes).into_owned());
    inputs.insert("content".into(), content.secret_if(is_secret(&prior.inputs, "content")));
    paths::observe_mode(&mut inputs, metadata);
    let outputs = describe(prior.id.as_deref(), &inputs, Some(bytes));
    Object { id: prior.id.clone(), inputs, outputs, private: Vec::new() }
}

fn expected_outputs(place: Option<&str>, inputs: &Properties) -> Properties {
    describe(place, inputs, text(inputs, "content").map(str::as_bytes))
}

fn describe(place: Option<&str>, inputs: &Properties, content: Option<&[u8]>) -> Properties {
    let derived = |derive: fn(&[u8]) -> Value| {
        content.map_or(Value::Unknown, derive).secret_if(is_secret(inputs, "content"))
    };
    let sha256 = derived(|bytes| hex::encode(Sha256::digest(bytes)).into());
    let size = derived(|bytes| (bytes.len() as i64).into());
    outputs(inputs, [paths::absolute_path(place), ("sha256", sha256), ("size", size)])
}
