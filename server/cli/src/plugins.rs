//! What the commands that install providers share.

use std::env;
use std::path::{Path, PathBuf};

use resmon_install::{Installation, Notice, Request, pulumi, terraform};
use resmon_proto::v1::Severity;

use crate::failure::{Failure, Result};
use crate::project::guard::Pulumi;
use crate::terminal;

/// The user's own folders of Terraform providers. Relative ones start from `base`.
pub fn search_path(base: &Path) -> Vec<PathBuf> {
    let list = env::var_os("RESMON_PLUGIN_PATH").unwrap_or_default();
    let folders = env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| base.join(folder)).collect()
}

/// Installs a Terraform provider or a Pulumi plugin, and says so.
pub async fn install(request: &Request) -> Result<()> {
    let source = &request.source;
    let installed = if source.starts_with(terraform::PACKAGE_PREFIX) || source.contains('/') {
        terraform::install(&resmon_daemon::home(), request, &show).await
    } else {
        pulumi::install(&Pulumi::from_env().home, request, &show).await
    };
    let installation = installed.map_err(Failure::failed)?;
    announce(&installation.plugin.package, &installation);
    Ok(())
}

pub fn announce(name: &str, Installation { plugin, fresh }: &Installation) {
    let what = if *fresh { "Installed" } else { "Already installed:" };
    let version = plugin.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
    terminal::note(format!("{what} {name}{version}, at {}", plugin.path.display()));
}

pub fn show(notice: Notice) {
    let mib = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    match notice {
        Notice::Warning(text) => Failure::failed(text).show(Severity::Warning),
        Notice::Progress { url, received: 0, size } => {
            let size = size.map(|size| format!(" ({})", mib(size))).unwrap_or_default();
            terminal::note(format!("Fetching {url}{size}"));
        }
        Notice::Progress { received, size, .. } => {
            let size = size.map(|size| format!(" of {}", mib(size))).unwrap_or_default();
            terminal::note(format!("  {}{size}", mib(received)));
        }
    }
}
