//! The flags of `resmon serve`.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum, value_parser};
use resmon_proto::codec::DEEPEST_VALUE;
use resmon_service::{Limits, VariablePatterns};

use crate::Storage;

#[derive(Args, Clone, Debug)]
#[group(id = "serve-settings")]
pub struct Settings {
    /// `unix:PATH`, or `HOST:PORT` for TCP [default: unix:$RESMON_HOME/resmon.sock]
    #[arg(long, env = "RESMON_LISTEN", value_name = "ADDRESS")]
    pub(crate) listen: Option<String>,

    #[command(flatten)]
    pub(crate) storage: Storage,

    /// A file with an admin's token. TCP needs this, RESMON_TOKEN or --access
    #[arg(long, env = "RESMON_TOKEN_FILE", value_name = "FILE")]
    pub(crate) token_file: Option<PathBuf>,

    /// A file that names tokens and OIDC issuers, and gives them roles. A change counts at once
    #[arg(long, env = "RESMON_ACCESS", value_name = "FILE")]
    pub(crate) access: Option<PathBuf>,
    /// A PEM certificate chain. TCP beyond loopback needs one
    #[arg(long, env = "RESMON_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, env = "RESMON_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Run only these provider packages or types; `*` stands for any text [default: all, but on TCP none
    /// that is made to run commands, load code or touch the daemon's files]
    #[arg(long, env = "RESMON_ALLOW_PROVIDER", value_name = "PACKAGE", value_delimiter = ',')]
    pub(crate) allow_provider: Vec<String>,

    /// On TCP, give providers these variables of a client's, such as AWS_*
    #[arg(long, env = "RESMON_JOB_ENV", value_name = "NAMES", value_parser = VariablePatterns::parse)]
    pub(crate) job_env: Option<VariablePatterns>,
    /// On TCP, run providers in a client's project folder if it is under this one
    #[arg(long, env = "RESMON_JOB_ROOT", value_name = "FOLDER")]
    pub(crate) job_root: Option<PathBuf>,
    /// Check every stack for drift this often: 30m, 6h
    #[arg(long, env = "RESMON_DRIFT_EVERY", value_name = "TIME", value_parser = period)]
    pub(crate) drift_every: Option<Duration>,
    /// Serve Prometheus metrics at /metrics, over plain HTTP with no token
    #[arg(long, env = "RESMON_METRICS_LISTEN", value_name = "HOST:PORT")]
    pub(crate) metrics_listen: Option<String>,

    /// Send OpenTelemetry traces to this OTLP/gRPC collector [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    pub(crate) otlp_endpoint: Option<String>,

    /// The format of the log on stderr. RESMON_LOG sets its level
    #[arg(long, env = "RESMON_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,

    #[command(flatten)]
    pub(crate) limits: LimitFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Args, Clone, Copy, Debug)]
pub(crate) struct LimitFlags {
    /// The most that the inputs, or the outputs, of one resource may hold
    #[arg(long, value_name = "BYTES", value_parser = positive(), default_value_t = Limits::DEFAULT.max_resource_bytes)]
    pub max_resource_bytes: usize,

    /// The most that a stack's resources may hold together, beyond 16 KiB each
    #[arg(long, value_name = "BYTES", value_parser = positive(), default_value_t = Limits::DEFAULT.max_stack_bytes)]
    pub max_stack_bytes: usize,

    /// The deepest nesting of a value
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=DEEPEST_VALUE as i64))]
    #[arg(default_value_t = Limits::DEFAULT.max_depth)]
    pub max_depth: u16,

    /// The most resources in a stack
    #[arg(long, value_name = "N", value_parser = positive(), default_value_t = Limits::DEFAULT.max_resources)]
    pub max_resources: usize,

    /// The most runs at once
    #[arg(long, value_name = "N", value_parser = positive(), default_value_t = Limits::DEFAULT.max_runs)]
    pub max_runs: usize,
}

impl From<LimitFlags> for Limits {
    fn from(flags: LimitFlags) -> Self {
        let LimitFlags { max_resource_bytes, max_stack_bytes, max_depth, max_resources, max_runs } =
            flags;
        Self {
            max_resource_bytes,
            max_stack_bytes,
            max_depth,
            max_resources,
            max_runs,
            ..Self::DEFAULT
        }
    }
}

/// Reads `90`, `1.5s`, `500ms`, `10m` or `1h30m`.
pub fn seconds(text: &str) -> Result<f64, String> {
    let with_unit = || text.parse::<jiff::SignedDuration>().ok().map(|time| time.as_secs_f64());
    let seconds = text.parse().ok().or_else(with_unit).filter(|time| (0.0..1e9).contains(time));
    seconds
        .ok_or_else(|| format!("`{text}` is not a length of time: write it like 90s, 10m or 1h30m"))
}

fn period(text: &str) -> Result<Duration, String> {
    let period = Duration::from_secs_f64(seconds(text)?);
    Some(period).filter(|it| it.as_millis() >= 100).ok_or_else(|| "it must be 100ms or more".into())
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u32::MAX.into())
}

/// `RESMON_HOME`, or `~/.resmon`.
pub fn home() -> PathBuf {
    let chosen = env::var_os("RESMON_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = chosen.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".resmon"));
    std::path::absolute(&home).unwrap_or(home)
}

/// Where a daemon listens unless it is told otherwise.
pub fn default_socket() -> PathBuf {
    home().join("resmon.sock")
}

/// An empty variable counts as unset, since CI systems give that for a missing secret.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}
