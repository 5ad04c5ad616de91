//! Takes the place of `traces.rs` in a build without OpenTelemetry.

use tracing_subscriber::layer::Identity;

use crate::Error;

pub fn choose(flag: Option<&str>) -> Result<(Option<Exporter>, Option<Error>), Error> {
    match flag {
        None | Some("") => Ok((None, None)),
        Some(_) => Err(Error(resmon_model::left_out("traces, for --otlp-endpoint"))),
    }
}

pub enum Exporter {}

impl Exporter {
    pub fn layer(&self) -> Identity {
        match *self {}
    }

    pub async fn flush(self) {}
}
