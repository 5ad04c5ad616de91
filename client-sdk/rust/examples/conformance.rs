//! The scenarios that every SDK runs. integration-tests/sdks/programs/conformance.py explains them.

use std::env;
use std::process::{self, ExitCode};
use std::time::Duration;

use resmon_sdk::proto::{
    Action, DeleteBeforeCreate, Event, ProviderChange, ProviderPolicy, RunOptions, StepStatus,
    event,
};
use resmon_sdk::{Endpoint, Options, Output, Report, Result, Run, Stack, decode};
use resmon_sdk::{inputs, text, value};

const VALUE: &str = "resmon:local:Value";
const FILE: &str = "resmon:local:File";
const COMMAND: &str = "resmon:local:Command";
const RANDOM: &str = "resmon:local:Random";
const BEYOND_FLOATS: i64 = (1 << 53) + 1;

fn values(stack: &Stack) -> Result {
    let source = stack.reference(VALUE, "source");
    let reads = inputs! {
        port: source.get("rules[1].port"),
        dotted: source.get("tags").key("a.b"),
        absent: source.get("nothing").optional(),
        url: text!("http://", source.get("host"), ":", source.get("rules[0].port"), "/"),
        json: value!({ z: source.get("rules[0]"), a: [true, null] }).to_json(),
        login: text!("admin:", stack.secret_config("password")?),
        name: Output::generated_name("web"),
    };
    stack.resource(VALUE, "reader", reads);
    let literals = inputs! {
        host: "héllo ☃",
        rules: [{ port: 80 }, { port: 443 }],
        tags: { "a.b": "c" },
        numbers: [0, -1, 1.5, BEYOND_FLOATS, u64::MAX],
        empty: [null, "", [], {}, false],
        hidden: Output::from("s3cret").secret(),
    };
    stack.resource(VALUE, "source", literals);
    stack.export("greeting", stack.config::<String>("greeting")?);
    stack.export("fallback", stack.optional_config("unset")?.unwrap_or("default".to_owned()));
    stack.export("stack", format!("{}/{}", stack.project(), stack.name()));
    stack.export("hidden", source.get("hidden"));
    stack.export("big", source.get("numbers[4]"));
    stack.warn("mind the gap"); // line: warning
    Ok(())
}

// docs/sdks.md quotes this.
fn cycle(stack: &Stack) -> Result {
    let later = stack.reference(FILE, "b").get("absolute_path").deferred("none");
    let a = stack.resource(FILE, "a", inputs! { path: "a.txt", content: later });
    stack.resource(FILE, "b", inputs! { path: "b.txt", content: a.get("absolute_path") });
    Ok(())
}

fn components(stack: &Stack) {
    let early = stack.under(&stack.reference("test:index:Site", "site")).reference(VALUE, "page");
    let site = stack.component("test:index:Site", "site", |inside| {
        Ok(inputs! { page: inside.resource(VALUE, "page", inputs! { title: "home" }).outputs() })
    });
    let reads = inputs! { nested: site.get("page.title"), direct: early.get("title") };
    stack.resource(VALUE, "visitor", reads);
    stack.with(Options::new().depends_on(&site)).resource(VALUE, "last", inputs! {});
}

fn providers(stack: &Stack) {
    let provider = stack.provider("tf-local", "explicit", inputs! {});
    let explicit = stack.with(Options::new().provider(provider));
    let given = explicit.data("local_file", "given", inputs! { filename: "given.txt" });
    let copy = inputs! { filename: "copy.txt", content: given.get("content") };
    explicit.resource("local_file", "copy", copy);
    let pinned = stack.with(Options::new().provider_version("3.3.0"));
    pinned.resource("null_resource", "pinned", inputs! {});
    stack.export("size", stack.external(FILE, "theirs", "given.txt").get("size"));
}

fn options(stack: &Stack) {
    let base = stack.resource(VALUE, "base", inputs! {});
    let options = Options::new()
        .depends_on(&base)
        .protect(true)
        .retain_on_delete(true)
        .deleted_with(&base)
        .replace_with(&base)
        .replacement_trigger("v1")
        .ignore_changes("a")
        .replace_on_changes("b")
        .delete_before_create()
        .secret_output("c")
        .create_timeout(Duration::from_secs(60))
        .update_timeout(Duration::from_secs(120))
        .delete_timeout(Duration::from_secs(180));
    stack.with(options).resource(VALUE, "tuned", inputs! { a: 1, b: 2, c: 3 });
    stack.with(Options::new().import("abcd")).resource(RANDOM, "imported", inputs! { length: 4 });
}

fn logged(stack: &Stack, name: &str) {
    let inputs = inputs! {
        create: format!("echo create {name} >>log"),
        delete: format!("sleep 0.2; echo delete {name} >>log"),
    };
    stack.resource(COMMAND, name, inputs);
}

fn before(stack: &Stack) {
    logged(stack, "marked");
    logged(stack, "awaited");
    stack.resource(VALUE, "old-name", inputs! {});
    stack.with(Options::new().replacement_trigger(1)).resource(VALUE, "swapped", inputs! {});
}

fn after(stack: &Stack) {
    stack.delete_first("mark*");
    logged(&stack.with(Options::new().after_delete_of("awaited")), "successor");
    let renamed = Options::new().alias(format!("{VALUE}::old-name"));
    stack.with(renamed).resource(VALUE, "new-name", inputs! {});
    let replaced = Options::new().replacement_trigger(2).delete_before_replace(true);
    stack.with(replaced).resource(VALUE, "swapped", inputs! {});
}

fn callbacks(stack: &Stack) {
    let word = stack.resource(COMMAND, "word", inputs! { create: "echo quiet" });
    let pin = Output::from(1234).secret();
    let numbers = stack.resource(VALUE, "numbers", inputs! { big: BEYOND_FLOATS, pin: pin });
    let loud = stack.apply(word.get("stdout"), |_, text: String| Ok(text.to_uppercase()));
    let inner = stack.apply(&loud, |stack, text: String| {
        Ok(stack.resource(VALUE, &format!("inner-{text}"), inputs! { n: 7 }).get("n"))
    });
    stack.resource(VALUE, "shout", inputs! { text: loud });
    let computed = inputs! {
        inner: inner,
        next: stack.apply(numbers.get("big"), |_, big: i64| Ok(big + 2)),
        pin: stack.apply(numbers.get("pin"), |_, pin: i64| Ok(pin + 1)),
    };
    stack.resource(VALUE, "computed", computed);
}

fn leaks(stack: &Stack) {
    let inputs = inputs! { secret: true, length: 24 };
    let password = stack.resource("resmon:local:Random", "password", inputs);
    let _ = stack.apply(password.get("result"), |stack, text: String| {
        Ok(stack.resource(VALUE, "app", inputs! { url: format!("db://app:{text}@db") }).id())
    });
}

fn skipped(stack: &Stack) {
    let fresh = stack.resource(COMMAND, "fresh", inputs! { create: "echo new" });
    let _ = stack.apply(fresh.get("stdout"), |stack, _: String| keep(stack)); // line: skipped
}

fn many(stack: &Stack) {
    for index in 0..10_000 {
        stack.resource(VALUE, &format!("v{index}"), inputs! { index: index });
    }
}

fn keep(stack: &Stack) -> Result {
    stack.resource(FILE, "keep", inputs! { path: "keep.txt", content: "precious" });
    Ok(())
}

fn boom(_: &Stack, _: String) -> Result {
    Err("boom".into())
}

fn failed_source(stack: &Stack) {
    let broken = stack.resource(COMMAND, "broken", inputs! { create: "exit 3" });
    stack.resource(VALUE, "reader", inputs! { text: stack.apply(broken.get("stdout"), boom) });
}

fn missing_path(stack: &Stack) {
    let source = stack.resource(VALUE, "source", inputs! { present: 1 });
    stack.resource(VALUE, "reader", inputs! { n: source.get("absent") }); // line: missing-path
}

fn deadlock(stack: &Stack) {
    let own = stack.apply(stack.reference(VALUE, "v").get("n"), |_, n: i64| Ok(n)); // line: deadlock
    stack.resource(VALUE, "v", inputs! { n: own });
}

fn loses_daemon(stack: &Stack) {
    let killer = stack.resource(COMMAND, "killer", inputs! { create: r#"kill -KILL "$DAEMON""# });
    let _ = stack.apply(killer.get("stdout"), boom);
}

fn program(stack: &Stack) -> Result {
    match env::args().nth(1).unwrap_or_default().as_str() {
        "values" => values(stack)?,
        "cycle" => cycle(stack)?,
        "components" => components(stack),
        "providers" => providers(stack),
        "reader" => {
            stack.export("theirs", stack.outputs_of("organization/conformance/dev").get("greeting"))
        }
        "options" => options(stack),
        "before" => before(stack),
        "after" => after(stack),
        "callbacks" => callbacks(stack),
        "dry-run" => drop(stack.resource(VALUE, "mode", inputs! { dry: stack.is_dry_run() })),
        "leaks" => leaks(stack),
        "skipped" => skipped(stack),
        "many" => many(stack),
        "keep" => keep(stack)?,
        "throws" => return Err("boom".into()),
        "panics" => panic!("boom"),
        "exits" => process::exit(0),
        "callback-throws" => drop(stack.apply(stack.resource(VALUE, "v", inputs! {}).id(), boom)),
        "failed-source" => failed_source(stack),
        "missing-path" => missing_path(stack),
        "deadlock" => deadlock(stack),
        "loses-daemon" => loses_daemon(stack),
        "plain-secret" => drop(stack.config::<String>("password")?),
        other => return Err(format!("there is no scenario `{other}`").into()),
    }
    Ok(())
}

fn report(event: &Event) {
    if let Some(event::Kind::Step(step)) = &event.kind
        && (step.action(), step.status()) == (Action::Create, StepStatus::Done)
    {
        println!("created {}", step.urn);
    }
}

async fn operate(operation: &str) -> Result<Report> {
    let daemon = Endpoint::from_env()?.connect().await?;
    let run = |options| {
        let run = Run::new("conformance", "dev").options(options).on_event(report);
        run.config("greeting", "hello").secret_config("password", "hunter2")
    };
    let mut options = RunOptions::default();
    Ok(match operation {
        "preview" => run(options).preview(&daemon, program).await?,
        "refresh" => run(options).refresh(&daemon).await?,
        "destroy" => run(options).destroy(&daemon).await?,
        "decline" => run(options).confirm(|counts| counts.create == 0).up(&daemon, program).await?,
        "delete-first" => {
            options.set_delete_before_create(DeleteBeforeCreate::Always);
            run(options).up(&daemon, program).await?
        }
        "move" => {
            let (scope, harmless_settings) = ("tf-aws".into(), vec!["profile".into()]);
            options.policies =
                vec![ProviderPolicy { scope, harmless_settings, ..Default::default() }];
            options.skip_refresh = true;
            options.set_provider_change(ProviderChange::Move);
            run(options).up(&daemon, program).await?
        }
        "same-place" => {
            options.refresh = true;
            options.set_provider_change(ProviderChange::SamePlace);
            run(options).up(&daemon, program).await?
        }
        "planned" => {
            let saving = RunOptions { save_plan: true, ..RunOptions::default() };
            options.plan = run(saving).preview(&daemon, program).await?.plan;
            run(options).up(&daemon, program).await?
        }
        _ => run(options).up(&daemon, program).await?,
    })
}

fn open_a_run(operation: &str) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let summary = runtime.block_on(operate(operation))?.summary;
    let counts = summary.counts.unwrap_or_default();
    println!("create={} delete={} refresh={}", counts.create, counts.delete, counts.refresh);
    let greeting = summary.outputs.get("greeting").map(decode::<String>).transpose()?;
    println!("greeting: {}", greeting.unwrap_or_default());
    Ok(())
}

fn main() -> ExitCode {
    let Some(operation) = env::args().nth(2) else { return resmon_sdk::main(program) };
    open_a_run(&operation).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
