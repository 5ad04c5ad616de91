//! `pulumirpc.Engine`: the program's log, and the root resource.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use resmon_engine::{Diagnostic, Severity};
use resmon_model::Urn;
use resmon_proto_pulumi as rpc;
use tonic::{Request, Response, Status};

use crate::execution::Execution;

/// Terminal escapes, and Pulumi's own colour markup.
static COLOURS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|<\{%[a-z0-9 ]*%\}>").expect("the pattern is valid")
});

/// A program's text without colours, and with the SDKs' advice on missing config made true.
pub fn plain(text: &str) -> String {
    let text = resmon_provider::shortened(text);
    COLOURS.replace_all(&text, "").trim_end().replace("`pulumi config set ", "`resmon config set ")
}

pub struct Engine(pub Arc<Execution>);

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl rpc::engine_server::Engine for Engine {
    async fn log(&self, request: Request<rpc::LogRequest>) -> Reply<()> {
        let request = request.into_inner();
        let severity = match request.severity() {
            rpc::LogSeverity::Debug => return Ok(Response::new(())),
            rpc::LogSeverity::Info if request.ephemeral => return Ok(Response::new(())),
            rpc::LogSeverity::Info => Severity::Info,
            rpc::LogSeverity::Warning => Severity::Warning,
            rpc::LogSeverity::Error => Severity::Error,
        };
        let mut diagnostic = Diagnostic::new(severity, plain(&request.message));
        diagnostic.urn = Urn::parse(&request.urn).ok();
        let mut state = self.0.state();
        if severity == Severity::Error {
            // One exception is logged again for every promise that it rejects.
            if state.traffic.logged_error && state.last_error == diagnostic.message {
                return Ok(Response::new(()));
            }
            state.traffic.logged_error = true;
            state.last_error.clone_from(&diagnostic.message);
        }
        state.report(diagnostic);
        Ok(Response::new(()))
    }

    async fn get_root_resource(
        &self,
        _: Request<rpc::GetRootResourceRequest>,
    ) -> Reply<rpc::GetRootResourceResponse> {
        let urn = self.0.state().root.as_ref().map(Urn::to_string).unwrap_or_default();
        Ok(Response::new(rpc::GetRootResourceResponse { urn }))
    }

    /// The root is known from its registration.
    async fn set_root_resource(
        &self,
        _: Request<rpc::SetRootResourceRequest>,
    ) -> Reply<rpc::SetRootResourceResponse> {
        Ok(Response::new(rpc::SetRootResourceResponse {}))
    }

    async fn require_pulumi_version(
        &self,
        request: Request<rpc::RequirePulumiVersionRequest>,
    ) -> Reply<rpc::RequirePulumiVersionResponse> {
        resmon_pulumi_launch::check_version(&request.get_ref().pulumi_version_range)
            .map_err(Status::unknown)?;
        Ok(Response::new(rpc::RequirePulumiVersionResponse {}))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn colours_are_removed_and_text_is_kept() {
        let coloured = "\x1b[90mat main\x1b[39m <{%fg 1%}>[0m]<{%reset%}>\n";
        assert_eq!(super::plain(coloured), "at main [0m]");
    }
}
