//! A provider of one type, `fake_thing`, that does what a test tells it to.

use std::sync::{Arc, Mutex};

use prost::Message;
use resmon_proto_terraform::diagnostic::Severity;
use resmon_proto_terraform::v6::provider_server::{Provider, ProviderServer};
use resmon_proto_terraform::*;
use serde_json::Value as Json;
use tokio::net::UnixListener;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Request, Response, Status};

use crate::props;
use crate::rig::{Rig, Site};

type Reply<T> = Result<Response<T>, Status>;

/// It plans what was proposed. Where it has no script, a call breaks.
#[derive(Default)]
pub struct Script {
    pub apply: Option<ApplyReply>,
    pub read: Option<ReadReply>,
    pub moved: Option<MoveReply>,
    /// Whether its plans say that it is on the older SDK.
    pub legacy: bool,
    pub upgrades: usize,
    pub moves: Vec<MoveRequest>,
    pub applies: Vec<ApplyRequest>,
    pub reads: Vec<ReadRequest>,
    /// What was done to the ephemeral `fake_lease`, and with what private data.
    pub lease_calls: Vec<String>,
}

pub struct Fake(Arc<Mutex<Script>>);

pub async fn start() -> (Rig, Arc<Mutex<Script>>) {
    let (site, script) = (Site::new(), Arc::<Mutex<Script>>::default());
    let listener = UnixListenerStream::new(UnixListener::bind(site.path("socket")).unwrap());
    let service = ProviderServer::new(Fake(script.clone()));
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, listener));
    site.script(
        "plugins/terraform-provider-fake",
        "echo \"1|6|unix|$PWD/socket|grpc|\"; sleep 600",
    );
    (site.rig("fake_thing", props! {}).await, script)
}

pub fn encoded(json: Json) -> Option<Encoded> {
    Some(Encoded { msgpack: Vec::new(), json: json.to_string().into_bytes() })
}

pub fn unpacked(encoded: &Option<Encoded>) -> rmpv::Value {
    rmpv::decode::read_value(&mut &encoded.as_ref().unwrap().msgpack[..]).unwrap()
}

pub fn error(summary: &str) -> Vec<Diagnostic> {
    let severity = Severity::Error.into();
    vec![Diagnostic { severity, summary: summary.into(), ..Diagnostic::default() }]
}

fn block(attributes: &[(&str, &str)], blocks: Vec<InnerBlock>) -> Option<Block> {
    let attribute = |(name, shape): &(&str, &str)| {
        let (name, type_json) = (name.to_string(), shape.as_bytes().into());
        v6::Attribute { name, type_json, optional: true, ..Default::default() }.encode_to_vec()
    };
    let attributes = attributes.iter().map(attribute).collect();
    Some(Block { attributes, blocks, ..Block::default() })
}

#[tonic::async_trait]
impl Provider for Fake {
    async fn get_provider_schema(&self, _: Request<Nothing>) -> Reply<Schemas> {
        let timeouts = InnerBlock {
            name: "timeouts".into(),
            block: block(&[("update", r#""string""#), ("delete", r#""string""#)], Vec::new()),
            nesting: Nesting::Single.into(),
            ..InnerBlock::default()
        };
        let attributes = [("size", r#""number""#), ("tags", r#"["list","string"]"#)];
        let thing = Schema { version: 0, block: block(&attributes, vec![timeouts]) };
        Ok(Response::new(Schemas {
            resources: [("fake_thing".into(), thing.encode_to_vec())].into(),
            ephemerals: [("fake_lease".into(), thing.encode_to_vec())].into(),
            abilities: Some(ProviderAbilities {
                plans_deletes: true,
                moves_states: true,
                ..Default::default()
            }),
            ..Schemas::default()
        }))
    }

    async fn get_resource_identity_schemas(&self, _: Request<Nothing>) -> Reply<IdentitySchemas> {
        let resources = [("fake_thing".into(), IdentitySchema { version: 2, attributes: vec![] })];
        Ok(Response::new(IdentitySchemas { resources: resources.into(), diagnostics: vec![] }))
    }

    async fn configure_provider(&self, _: Request<ConfigureRequest>) -> Reply<Verdict> {
        Ok(Response::new(Verdict::default()))
    }

    async fn validate_resource_config(
        &self,
        _: Request<ValidateResourceRequest>,
    ) -> Reply<Verdict> {
        Ok(Response::new(Verdict::default()))
    }

    async fn upgrade_resource_state(
        &self,
        it: Request<UpgradeRequest>,
    ) -> Reply<UpgradeStateReply> {
        self.0.lock().unwrap().upgrades += 1;
        let state = Some(Encoded { msgpack: vec![], json: it.into_inner().stored.unwrap().json });
        Ok(Response::new(UpgradeStateReply { state, diagnostics: vec![] }))
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<UpgradeRequest>,
    ) -> Reply<UpgradeIdentityReply> {
        let UpgradeRequest { version, stored, .. } = request.into_inner();
        let old: Json = serde_json::from_slice(&stored.unwrap().json).unwrap();
        let value = encoded(serde_json::json!({"from": version, "old": old}));
        Ok(Response::new(UpgradeIdentityReply {
            identity: Some(Identity { value }),
            diagnostics: vec![],
        }))
    }

    async fn plan_resource_change(&self, request: Request<PlanRequest>) -> Reply<PlanReply> {
        let PlanRequest { proposal, private, identity, .. } = request.into_inner();
        let private = if private.is_empty() { b"planned".into() } else { private };
        let (planned, legacy) = (proposal, self.0.lock().unwrap().legacy);
        Ok(Response::new(PlanReply { planned, private, identity, legacy, ..Default::default() }))
    }

    async fn move_resource_state(&self, request: Request<MoveRequest>) -> Reply<MoveReply> {
        let mut script = self.0.lock().unwrap();
        script.moves.push(request.into_inner());
        script.moved.clone().map(Response::new).ok_or(Status::internal("out of order"))
    }

    async fn apply_resource_change(&self, request: Request<ApplyRequest>) -> Reply<ApplyReply> {
        let mut script = self.0.lock().unwrap();
        script.applies.push(request.into_inner());
        script.apply.clone().map(Response::new).ok_or(Status::internal("out of order"))
    }

    async fn validate_ephemeral_resource_config(
        &self,
        _: Request<EphemeralRequest>,
    ) -> Reply<Verdict> {
        Ok(Response::new(Verdict::default()))
    }

    async fn open_ephemeral_resource(&self, it: Request<EphemeralRequest>) -> Reply<OpenReply> {
        let (result, renew_at) = (it.into_inner().config, Some(Moment::default()));
        Ok(Response::new(OpenReply { result, renew_at, private: "0".into(), diagnostics: vec![] }))
    }

    /// It asks to be renewed twice in all.
    async fn renew_ephemeral_resource(&self, request: Request<Handle>) -> Reply<RenewReply> {
        let private = String::from_utf8(request.into_inner().private).unwrap();
        self.0.lock().unwrap().lease_calls.push(format!("renew {private}"));
        let (renew_at, private) = ((private == "0").then(Moment::default), (private + "+").into());
        Ok(Response::new(RenewReply { renew_at, private, diagnostics: vec![] }))
    }

    async fn close_ephemeral_resource(&self, request: Request<Handle>) -> Reply<Verdict> {
        let private = String::from_utf8(request.into_inner().private).unwrap();
        self.0.lock().unwrap().lease_calls.push(format!("close {private}"));
        Ok(Response::new(Verdict::default()))
    }

    async fn read_resource(&self, request: Request<ReadRequest>) -> Reply<ReadReply> {
        let mut script = self.0.lock().unwrap();
        script.reads.push(request.into_inner());
        script.read.clone().map(Response::new).ok_or(Status::internal("out of order"))
    }
}
