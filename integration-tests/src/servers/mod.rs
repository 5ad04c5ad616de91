//! Real servers, started on first use and shared by the tests of a binary.

mod garage;
mod kubernetes;
mod moto;
mod postgres;
mod seaweed;
mod vault;

use std::path::Path;
use std::process::Command;

pub use garage::Garage;
pub use kubernetes::Kubernetes;
pub use moto::Moto;
pub use postgres::Postgres;
pub use seaweed::{Prefix, Seaweed};
pub use vault::Vault;

use crate::run;

/// Makes one HTTP request, and returns its status (0 if there was no answer) and body.
fn http(curl: &Path, arguments: &[&str]) -> (u16, String) {
    let fixed = ["--disable", "--silent", "--noproxy", "*", "--write-out", "\n%{http_code}"];
    let output = run(Command::new(curl).args(fixed).args(arguments)).stdout;
    let (body, status) = output.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), body.into())
}
