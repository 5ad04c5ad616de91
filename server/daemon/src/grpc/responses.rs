//! The daemon's half of a `Monitor/Run` stream.

use resmon_proto::v1::ServerMessage;
use resmon_service::Result;
use resmon_service::queue::Sender;
use resmon_service::run::{Client, ToClient};
use tokio_util::sync::CancellationToken;

use super::{status, wire};

pub struct Responses(pub Sender<ServerMessage>);

#[tonic::async_trait]
impl Client for Responses {
    fn tell(&self, message: ToClient) {
        self.0.send(wire::replies::server_message(message));
    }

    fn close(&self, result: Result<()>) {
        self.0.close(result.map_err(status::shortened));
    }

    fn is_backed_up(&self) -> bool {
        self.0.is_backed_up()
    }

    async fn room(&self) {
        self.0.room().await;
    }

    fn gone(&self) -> &CancellationToken {
        self.0.gone()
    }
}
