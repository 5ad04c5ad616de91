//! `resmon:local:Directory`

use std::fs::{self, DirBuilder, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use resmon_model::call::{Create, Delete, Diff, Import, Made, ProviderError, Update};
use resmon_model::{Object, Properties, Urn};
use resmon_provider::Result;

use crate::paths::{self, absolute_path, cannot, inspect, location};
use crate::resource::{Resource, Scope, blocking, flag, outputs, text};
use crate::schema::{self, Attribute, Shape, optional, required};

const ATTRIBUTES: &[Attribute] = &[
    required("path", Shape::PublicPath),
    optional("mode", Shape::Mode),
    optional("recursive_delete", Shape::Flag),
];

pub struct Directory;

#[async_trait]
impl Resource for Directory {
    fn check(&self, inputs: Properties) -> Result<Properties> {
        schema::check(ATTRIBUTES, inputs)
    }

    async fn diff(&self, scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
        paths::diff(scope, prior, inputs).await
    }

    async fn create(&self, scope: &Scope, request: Create) -> Result<Made> {
        let id = paths::destination(scope, &request.inputs).await?;
        let outputs = outputs(&request.inputs, [absolute_path(id.as_deref())]);
        if !request.preview {
            let path = location(id.as_deref())?;
            blocking(move || ensure(&path, &request.inputs)).await?;
        }
        Ok(Made { id: if request.preview { None } else { id }, outputs, ..Made::default() })
    }

    async fn update(&self, _scope: &Scope, request: Update) -> Result<Made> {
        let Update { prior, inputs, preview, .. } = request;
        let place = prior.id.as_deref().or(text(&prior.outputs, "absolute_path"));
        let outputs = outputs(&inputs, [absolute_path(place)]);
        if !preview {
            let path = location(prior.id.as_deref())?;
            blocking(move || ensure(&path, &inputs)).await?;
        }
        Ok(Made { outputs, ..Made::default() })
    }

    async fn delete(&self, scope: &Scope, request: Delete) -> Result<()> {
        let path = location(request.prior.id.as_deref())?;
        let project = scope.context.directory.clone();
        blocking(move || {
            // Whatever else has taken the directory's place is not ours.
            if inspect(&path)?.is_none_or(|found| !found.is_dir()) {
                return Ok(());
            }
            if flag(&request.prior.inputs, "recursive_delete") {
                remove_tree(&path, &project, &request.urn)?;
            } else {
                remove_empty(&path, &request.urn)?;
            }
            paths::sync_parent(&path);
            Ok(())
        })
        .await
    }

    async fn read(&self, _scope: &Scope, prior: Arc<Object>) -> Result<Option<Object>> {
        blocking(move || {
            let found = inspect(&location(prior.id.as_deref())?)?.filter(Metadata::is_dir);
            Ok(found.map(|metadata| {
                let mut inputs = prior.inputs.clone();
                paths::observe_mode(&mut inputs, &metadata);
                let outputs = outputs(&inputs, [absolute_path(prior.id.as_deref())]);
                Object { id: prior.id.clone(), inputs, outputs, private: Vec::new() }
            }))
        })
        .await
    }

    async fn import(&self, scope: &Scope, request: Import) -> Result<Option<Object>> {
        self.read(scope, paths::to_import(scope, request).await?.into()).await
    }
}

/// A directory that is there already is taken over: a file in it may have been made first.
fn ensure(path: &Path, inputs: &Properties) -> Result<()> {
    if let Some(found) = inspect(path)?.filter(|found| !found.is_dir()) {
        return Err(paths::in_the_way(path, &found));
    }
    let mode = paths::wanted_mode(inputs);
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| DirBuilder::new().recursive(true).mode(mode.unwrap_or(0o777)).create(path))
        .map_err(cannot("make the directory", path))?;
    paths::sync_parent(path);
    mode.map_or(Ok(()), |mode| paths::set_mode(path, mode))
}

fn remove_empty(path: &Path, urn: &Urn) -> Result<()> {
    resmon_scratch::sweep(path);
    match fs::remove_dir(path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            Err(ProviderError::new(format!(
                "{} is not empty, so it was kept. Empty it, deploy it with `recursive_delete: \
                 true` first, or forget it with `resmon state delete {}`",
                path.display(),
                urn.quoted()
            )))
        }
        removed => removed.map_err(cannot("delete", path)),
    }
}

fn remove_tree(path: &Path, project: &Path, urn: &Urn) -> Result<()> {
    if project.canonicalize().as_deref().unwrap_or(project).starts_with(path) {
        return Err(ProviderError::new(format!(
            "{} holds the project itself, so it was kept. Forget it with `resmon state delete {}`",
            path.display(),
            urn.quoted()
        )));
    }
    fs::remove_dir_all(path).map_err(cannot("delete", path))
}
