//! The same server for one unit test of a program, with fakes and a store that is thrown away.

use std::sync::Arc;

use resmon_model::State;
use resmon_scratch::Folder;
use resmon_service::{Fakes, Service, Settings};
use resmon_store::{KeySource, Store};

use super::Embedded;
use super::serving::Api;
use crate::Error;
use crate::grpc::auth::Admission;

pub struct TestEngine {
    pub server: Embedded,
    fakes: Arc<Fakes>,
    store: Arc<dyn Store>,
    _home: Folder,
}

impl TestEngine {
    /// It takes nothing from the user's store, key or providers.
    pub async fn start(fakes: &str) -> Result<Self, Error> {
        let fakes = Arc::new(Fakes::parse(fakes).map_err(Error)?);
        let home = Folder::new().map_err(|why| Error(format!("cannot make a folder: {why}")))?;
        let location = home.path().join("state").to_string_lossy().into_owned();
        let key = KeySource::DefaultFile(home.path().join("key"));
        let store = resmon_store::open(&location, key, resmon_engine::late::merge).await?;
        let settings =
            Settings { fakes: Some(fakes.clone()), ..Settings::new(home.path().into(), location) };
        let service = Arc::new(Service::new(store.clone(), settings));
        let server = Embedded::listen(Api::whole(service, Admission::OwnersSocket).await?)?;
        Ok(Self { server, fakes, store, _home: home })
    }

    /// What the program has declared, as JSON.
    pub async fn report(&self) -> Result<String, Error> {
        let state = match &self.store.list(None).await?[..] {
            [stack] => self.store.read(&stack.name).await?,
            _ => State::new([0; 32]),
        };
        Ok(self.fakes.report(&state))
    }
}
