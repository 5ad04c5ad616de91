//! Calls into the program, to run its transforms and hooks.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use prost::Message;
use resmon_proto_pulumi::callbacks_client::CallbacksClient;
use resmon_proto_pulumi::{self as rpc, MAX_MESSAGE_BYTES};
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

use crate::log::plain;

/// One connection for each server: the program has one, and so may each plugin.
#[derive(Default)]
pub struct Callbacks(Mutex<HashMap<String, Channel>>);

impl Callbacks {
    pub async fn call<Reply: Message + Default>(
        &self,
        callback: &rpc::Callback,
        request: &impl Message,
    ) -> Result<Reply, String> {
        let mut client = CallbacksClient::new(self.channel(&callback.target)?)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let (token, request) = (callback.token.clone(), request.encode_to_vec());
        let reply = client.invoke(rpc::CallbackInvokeRequest { token, request }).await;
        let reply = reply.map_err(|status| match status.code() {
            Code::Unavailable => "the program is no longer running".into(),
            _ => plain(status.message()),
        })?;
        Reply::decode(&reply.get_ref().response[..]).map_err(|error| error.to_string())
    }

    fn channel(&self, target: &str) -> Result<Channel, String> {
        let mut channels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(channel) = channels.get(target) {
            return Ok(channel.clone());
        }
        let endpoint = (Endpoint::from_shared(format!("http://{target}")).ok())
            .filter(|endpoint| is_local(endpoint.uri().host().unwrap_or_default()))
            .ok_or_else(|| format!("its address {target:?} is not on this machine"))?;
        Ok(channels.entry(target.into()).or_insert(endpoint.connect_lazy()).clone())
    }
}

/// Callbacks are sent secrets in the clear, and a program always runs beside its daemon.
fn is_local(host: &str) -> bool {
    matches!(host, "127.0.0.1" | "localhost" | "[::1]")
}
