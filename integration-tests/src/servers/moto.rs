use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::http;
use crate::{Missing, Service, TestStack, free_port, tool};

/// Serves one request at a time. moto's models take no locks, so `moto_server` can answer 500 to one
/// test's listing while another test creates something.
const SERVER: &str = "
import sys, threading
from moto.server import DomainDispatcherApplication, create_backend_app, run_simple
moto, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
def in_turn(environ, start_response):
    with lock:
        return moto(environ, start_response)
run_simple('127.0.0.1', int(sys.argv[1]), in_turn, threaded=True)
";

/// moto, which stands in for AWS.
pub struct Moto {
    pub url: String,
    curl: PathBuf,
    _server: Service,
}

impl Moto {
    pub fn shared() -> Result<&'static Self, Missing> {
        static SHARED: LazyLock<Result<Moto, Missing>> = LazyLock::new(Moto::start);
        SHARED.as_ref().map_err(Missing::clone)
    }

    fn start() -> Result<Self, Missing> {
        let (binary, curl, port) = (tool("moto_server")?, tool("curl")?, free_port());
        let mut command = Command::new(binary.with_file_name("python3"));
        command.args(["-c", SERVER, &port.to_string()]).env("MOTO_PORT", port.to_string());
        let mut server = Service::spawn(command.env("AWS_EC2_METADATA_DISABLED", "true"));
        let url = format!("http://127.0.0.1:{port}");
        server.wait_until("get ready", |_| http(&curl, &[&format!("{url}/moto-api/")]).0 == 200);
        Ok(Self { url, curl, _server: server })
    }

    /// The body of a service's answer to a GET, like `get("ec2", "/?Action=DescribeVpcs")`, unless
    /// it says that there is no such thing.
    pub fn get(&self, service: &str, path: &str) -> Option<String> {
        match http(&self.curl, &["--header", &signature(service), &format!("{}{path}", self.url)]) {
            (200, body) => Some(body),
            (404, _) => None,
            (400, body) if body.contains("NotFound") => None,
            (status, body) => panic!("{service} {path} gave {status}: {body}"),
        }
    }

    /// Calls an action of KMS's, such as `CreateKey`.
    pub fn kms(&self, action: &str, body: serde_json::Value) -> serde_json::Value {
        let (target, body) = (format!("X-Amz-Target: TrentService.{action}"), body.to_string());
        let (kind, signature) = ("Content-Type: application/x-amz-json-1.1", signature("kms"));
        let arguments =
            ["-H", &signature, "-H", &target, "-H", kind, "--data-raw", &body, &self.url];
        let (status, answer) = http(&self.curl, &arguments);
        assert_eq!(status, 200, "{action}: {answer}");
        serde_json::from_str(&answer).unwrap_or_default()
    }

    /// Points every service of the stack's default `tf-aws` provider here.
    pub fn configure(&self, stack: TestStack) -> TestStack {
        stack
            .with_variable("AWS_ENDPOINT_URL", &self.url)
            .with_config("tf-aws:region", "us-east-1")
            .with_config("tf-aws:access_key", "test")
            .with_config("tf-aws:secret_key", "test")
            .with_config("tf-aws:max_retries", 1)
            .with_config("tf-aws:s3_use_path_style", true)
            .with_config("tf-aws:skip_metadata_api_check", true)
            .with_config("tf-aws:skip_credentials_validation", true)
            .with_config("tf-aws:skip_requesting_account_id", true)
    }
}

/// moto reads the service from it, and does not check it.
fn signature(service: &str) -> String {
    format!(
        "Authorization: AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
    )
}
