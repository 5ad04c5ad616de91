//! The same server, for one command of a process that found no daemon.

use std::sync::Arc;

use resmon_scratch::Folder;
use resmon_service::{Limits, Schemas, Service, Settings};

use super::serving::{Api, Serving};
use crate::grpc::auth::Admission;
use crate::{Error, Storage, home};

pub struct Embedded {
    address: String,
    serving: Serving,
    _folder: Folder,
}

impl Embedded {
    /// With `keeps_warm`, providers wait for another run.
    pub async fn start(storage: Storage, keeps_warm: bool) -> Result<Self, Error> {
        super::open_files::raise_for(Limits::DEFAULT.max_runs);
        let store = storage.open().await?;
        let warm_providers = if keeps_warm { super::WARM_PROVIDERS } else { 0 };
        let settings = Settings { warm_providers, ..Settings::new(home(), storage.identity()) };
        let service = Arc::new(Service::new(store, settings));
        Self::listen(Api::whole(service, Admission::OwnersSocket).await?)
    }

    /// Serves `resmon.v1.Schemas` alone, so that no store is opened and no key is needed.
    pub fn start_for_schemas() -> Result<Self, Error> {
        Self::listen(Api::of_schemas(Schemas::new(home(), None)))
    }

    pub(super) fn listen(api: Api) -> Result<Self, Error> {
        let folder = Folder::for_socket()
            .map_err(|why| Error(format!("cannot make a folder for a socket: {why}")))?;
        let path = folder.path().join("s");
        let serving = Serving::on_socket(api, &path)?;
        Ok(Self { address: format!("unix:{}", path.display()), serving, _folder: folder })
    }

    /// In the form of `RESMON_ADDR`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Cancels any run, waits until what it has in flight is recorded, and ends the providers.
    pub async fn shut_down(self) {
        drop(self.serving.stop().await);
    }
}
