//! A program that `resmon up` has launched.

use std::process::ExitCode;
use std::sync::Arc;

use resmon_proto::v1::{Join, client_message};

use crate::connect::variable;
use crate::stream::RunStream;
use crate::{Endpoint, Program, Result};

/// The `main` of a program for `resmon up` to launch. Call it outside any async runtime.
///
/// The program's own failure goes to the daemon, and `resmon` reports it. The exit code tells only
/// whether the daemon was reached.
pub fn main(program: impl Program) -> ExitCode {
    match join(Arc::new(program)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn join(program: Arc<dyn Program>) -> Result {
    let ticket = variable("RESMON_TICKET")
        .ok_or("this is a resmon program: run it with `resmon up` or `resmon preview`")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let connection = Endpoint::from_env()?.connect().await?;
        let join = client_message::Kind::Join(Join { ticket });
        let mut stream = RunStream::begin(&connection, join, program).await?;
        while stream.next().await?.is_some() {}
        Ok(())
    })
}
