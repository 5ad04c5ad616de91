//! What files and directories share. The id of each is its absolute path, fixed when it is made,
//! and all later calls use that alone, whichever directory their run is in.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use resmon_model::call::{Diff, Import, Obstacle, ProviderError, ReplaceOrder, SideEffect};
use resmon_model::{Object, Properties, Value};
use resmon_provider::Result;

use crate::resource::{Scope, blocking, compare, is_secret, text, unchanged};

/// The absolute form of `path`, which need not exist. Symbolic links are followed, except as the
/// last part, so pointing one elsewhere later does not move the object.
pub async fn resolve(scope: &Scope, path: &str) -> Result<String> {
    let path = scope.context.directory.join(path);
    blocking(move || {
        let absolute = std::path::absolute(&path).map_err(cannot("resolve", &path))?;
        let mut resolved = PathBuf::new();
        for part in absolute.components() {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            match part {
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(part),
            }
        }
        let not_text = |_| ProviderError::new(format!("{} is not valid UTF-8", path.display()));
        resolved.into_os_string().into_string().map_err(not_text)
    })
    .await
}

/// Where a new object with these inputs would be; `None` if its path is not known yet.
pub async fn destination(scope: &Scope, inputs: &Properties) -> Result<Option<String>> {
    match text(inputs, "path") {
        Some(path) => resolve(scope, path).await.map(Some),
        None => Ok(None),
    }
}

/// Where an object is, from its id.
pub fn location(id: Option<&str>) -> Result<PathBuf> {
    (id.map(PathBuf::from).filter(|path| path.is_absolute()))
        .ok_or_else(|| ProviderError::new("its id is not an absolute path, so it cannot be found"))
}

/// Only a `path` that was changed, and that names another place, is a replacement.
pub async fn diff(scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
    let stays = unchanged("path", &prior.inputs, inputs)
        || (prior.id.is_some() && destination(scope, inputs).await? == prior.id);
    Ok(if stays {
        // Should something else force a replacement, the old object is in the new one's way.
        Diff { order: ReplaceOrder::DeleteFirst, ..compare(&prior.inputs, inputs, &[]) }
    } else {
        compare(&prior.inputs, inputs, &["path"])
    })
}

/// An object to read, for an import. It keeps the program's spelling of the path.
pub async fn to_import(scope: &Scope, request: Import) -> Result<Object> {
    let id = Some(resolve(scope, &request.id).await?);
    let mut inputs = request.hints;
    inputs.retain(|_, value| !value.is_null() && !value.has_unknown());
    if destination(scope, &inputs).await? != id {
        inputs.insert("path".into(), request.id.into());
    }
    Ok(Object { id, inputs, ..Object::default() })
}

/// What is at `path`, without following a link there.
pub fn inspect(path: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if is_absent(&error) => Ok(None),
        found => found.map(Some).map_err(cannot("look at", path)),
    }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn parse_mode(text: &str) -> Option<u32> {
    let octal = matches!(text.len(), 3 | 4) && text.bytes().all(|digit| digit.is_ascii_digit());
    if octal { u32::from_str_radix(text, 8).ok() } else { None }
}

pub fn wanted_mode(inputs: &Properties) -> Option<u32> {
    text(inputs, "mode").and_then(parse_mode)
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.permissions().mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(cannot("set the mode of", path))
}

/// Puts the real mode in `inputs`, if they ask for another.
pub fn observe_mode(inputs: &mut Properties, metadata: &Metadata) {
    let real = mode_of(metadata);
    if wanted_mode(inputs).is_some_and(|wanted| wanted != real) {
        let mode = Value::from(format!("{real:04o}")).secret_if(is_secret(inputs, "mode"));
        inputs.insert("mode".into(), mode);
    }
}

/// Makes a change to the names in `path`'s directory durable, where the file system can.
pub fn sync_parent(path: &Path) {
    if let Some(Ok(parent)) = path.parent().map(fs::File::open) {
        _ = parent.sync_all();
    }
}

pub fn absolute_path(id: Option<&str>) -> (&'static str, Value) {
    ("absolute_path", id.map_or(Value::Unknown, Value::from))
}

/// The refusal to replace something of another kind.
pub fn in_the_way(path: &Path, found: &Metadata) -> ProviderError {
    let kind = match found.file_type() {
        kind if kind.is_file() => "a file",
        kind if kind.is_dir() => "a directory",
        kind if kind.is_symlink() => "a symbolic link",
        _ => "a special file",
    };
    conflict(format!(
        "{} already exists, as {kind}: move it, or choose another `path`",
        path.display()
    ))
}

pub fn conflict(message: String) -> ProviderError {
    ProviderError::leaving(SideEffect::by_status(Obstacle::NameTaken), message)
}

pub fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> ProviderError + 'a {
    move |error| ProviderError::new(format!("cannot {verb} {}: {error}", path.display()))
}
