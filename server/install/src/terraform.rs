//! Terraform providers: where they are on disk, and how they get there.

pub(crate) mod hash;
mod layout;
mod lock;
mod mirror;
mod offer;
mod place;
mod project;
mod registry;
mod signature;
mod source;

use std::path::{Path, PathBuf};

pub use lock::{LOCK_FILE, Lock, Verdict};
pub use offer::unpacked;
pub use place::Place;
pub use project::{Need, Outcome, Project};
pub use source::Source;

use crate::{Error, Installation, Listener, Plugin, Request, Wanted, version};
use layout::{plugins, providers_in};
use place::Catalog;

/// Sets a Terraform provider's package apart from a Pulumi plugin of the same name.
pub const PACKAGE_PREFIX: &str = "tf-";

/// Fetches a provider into resmon's `home`, once its checksum and signature hold.
pub async fn install(
    home: &Path,
    request: &Request,
    listener: Listener<'_>,
) -> Result<Installation, Error> {
    let source = Source::named(&request.source)?;
    let wanted = request.version.as_deref().map_or(Ok(Wanted::any_release()), Wanted::parse)?;
    refuse_namesakes(home, &source)?;
    // An exact version that is already here needs no network.
    let exact = request.version.as_deref().and_then(version::exact);
    if let Some(plugin) = exact.and_then(|version| layout::at_home(home, &source, &version)) {
        return Ok(Installation { plugin, fresh: false });
    }

    let catalog = Catalog::of_server(request.url.as_deref(), &source, listener).await?;
    let newest = catalog.versions.iter().filter(|version| wanted.admits(version)).max().cloned();
    let version = newest.ok_or_else(|| place::no_version(&source, &catalog.versions, &wanted))?;
    if let Some(plugin) = layout::at_home(home, &source, &version) {
        return Ok(Installation { plugin, fresh: false });
    }
    let offer = catalog.offer(&version).await?;
    offer.check_trust(request.checksum.is_some())?;
    let fetched = offer.fetch(home, request.checksum.as_deref()).await?;
    Ok(Installation { plugin: fetched.publish(home)?, fresh: true })
}

/// Every provider under the folders of `search_path`, and then under resmon's `home`.
pub fn installed(home: &Path, search_path: &[PathBuf]) -> Vec<Plugin> {
    search_path.iter().chain([&plugins(home)]).flat_map(|folder| providers_in(folder)).collect()
}

/// The newest binary of `package` that will do: from `search_path` if any there does.
pub fn find(
    home: &Path,
    search_path: &[PathBuf],
    package: &str,
    wanted: Option<&Wanted>,
) -> Option<Plugin> {
    find_where(home, search_path, package, wanted, &|_| true)
}

/// As [`find`], among the binaries that `accept` takes.
pub fn find_where(
    home: &Path,
    search_path: &[PathBuf],
    package: &str,
    wanted: Option<&Wanted>,
    accept: &dyn Fn(&Plugin) -> bool,
) -> Option<Plugin> {
    let fits = |plugin: &Plugin| {
        let admitted = |wanted: &Wanted| plugin.version.as_ref().is_some_and(|v| wanted.admits(v));
        plugin.package == package && wanted.is_none_or(admitted) && accept(plugin)
    };
    let newest = |folders: &[PathBuf]| {
        let found = folders.iter().rev().flat_map(|folder| providers_in(folder));
        found.filter(fits).max_by(|a, b| a.version.cmp(&b.version))
    };
    newest(search_path).or_else(|| newest(&[plugins(home)]))
}

/// A provider that is asked for by its name alone could hand its resources to a namesake.
fn refuse_namesakes(home: &Path, source: &Source) -> Result<(), Error> {
    let present = providers_in(&plugins(home)).into_iter();
    let (ours, others): (Vec<_>, Vec<_>) = present
        .filter(|plugin| plugin.package == source.package())
        .partition(|plugin| source.published(plugin) == Some(true));
    match (ours.is_empty(), others.first()) {
        (true, Some(other)) => Err(Error::Request(format!(
            "{} is already installed from another source, as {}. Name that source, or remove it",
            other.package,
            other.path.display()
        ))),
        _ => Ok(()),
    }
}
