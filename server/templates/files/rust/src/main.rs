//! What this project's stacks should hold. `resmon up` makes it so.

use std::process::ExitCode;

use resmon_sdk::{Result, Stack, inputs, text};

fn main() -> ExitCode {
    resmon_sdk::main(program)
}

fn program(stack: &Stack) -> Result {
    let greeting: Option<String> = stack.optional_config("greeting")?;
    let greeting = greeting.unwrap_or("Hello".into());
    let visitor = stack.resource("resmon:local:Random", "visitor", inputs! { length: 6 });
    // The visitor's result has no value until it is created, so `format!` cannot hold it.
    let content = text!(greeting, ", ", visitor.get("result"), "!\n");
    let path = format!("out/{}/hello.txt", stack.name());
    let page = stack.resource("resmon:local:File", "page", inputs! { path, content });
    stack.export("page", page.get("absolute_path"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use resmon_sdk::testing::{Test, json};

    /// The program runs against fakes, so nothing is created. Run this with `cargo test`.
    #[test]
    fn the_page_greets_the_visitor() -> resmon_sdk::Result {
        let deployment = Test::new()
            .fake("visitor", json!({"result": "abc123"}))
            .fake("page", json!({"absolute_path": "/fake/hello.txt"}))
            .config("greeting", "Hi")
            .run(super::program)?;
        let page = deployment.resource("page");
        assert_eq!(page.inputs["content"], "Hi, abc123!\n");
        assert_eq!(deployment.outputs["page"], "/fake/hello.txt");
        Ok(())
    }
}
