//! Two services whose config files each need the other's location.

use std::process::ExitCode;

use resmon_sdk::{Output, Result, Stack, inputs, text};

const FILE: &str = "resmon:local:File";

fn main() -> ExitCode {
    resmon_sdk::main(program)
}

fn program(stack: &Stack) -> Result {
    let folder = stack.resource("resmon:local:Directory", "out", inputs! { path: "out" });
    let key = stack.resource("resmon:local:Random", "key", inputs! { length: 32, secret: true });
    let path = text!(folder.get("absolute_path"), "/", Output::generated_name(""), ".conf");

    // This is a cycle. `deferred` says where to cut it: `web` is created with a stand-in, then
    // `api`, and then `web` is updated, all in one run.
    let api = stack.reference(FILE, "api");
    let content = text!("backend = ", api.get("absolute_path").deferred("none"), "\n");
    let web = stack.resource(FILE, "web", inputs! { path: &path, content });

    let content = text!("allow = ", web.get("absolute_path"), "\nkey = ", key.get("result"), "\n");
    stack.resource(FILE, "api", inputs! { path, content });

    stack.export("web", web.get("absolute_path"));
    stack.export("api", api.get("absolute_path"));
    Ok(())
}
