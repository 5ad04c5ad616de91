//! `resmon test-engine`, which an SDK starts for each unit test. docs/protocol.md has its terms.

use resmon_daemon::TestEngine;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

use crate::failure::{Failure, Result};
use crate::terminal;

pub async fn run() -> Result<()> {
    let mut requests = BufReader::new(stdin()).lines();
    let Some(fakes) = requests.next_line().await.map_err(Failure::invalid)? else { return Ok(()) };
    let engine = match TestEngine::start(&fakes).await {
        Ok(engine) => engine,
        Err(error) => return answer(Err(error)),
    };
    let served = async {
        answer(Ok(json!({"address": engine.server.address()}).to_string()))?;
        // The input also ends if the test is killed.
        while let Ok(Some(_)) = requests.next_line().await {
            answer(engine.report().await)?;
        }
        Ok(())
    };
    let served = served.await;
    engine.server.shut_down().await;
    served
}

fn answer(json: Result<String, resmon_daemon::Error>) -> Result<()> {
    let json = json.unwrap_or_else(|error| json!({"error": error.to_string()}).to_string());
    terminal::print_bytes((resmon_model::inert_json(&json) + "\n").as_bytes())
}
