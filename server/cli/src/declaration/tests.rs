use resmon_model::StackName;
use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{Attribute, Nesting, ValueList, ValueMap};

use super::*;

fn value(kind: Kind) -> Value {
    Value { kind: Some(kind) }
}

fn inputs() -> BTreeMap<String, Value> {
    let rule = [("port".into(), value(Kind::IntValue(443)))].into();
    let rules = vec![value(Kind::Map(ValueMap { entries: rule }))];
    BTreeMap::from([
        ("forceDestroy".into(), value(Kind::BoolValue(true))),
        ("note".into(), value(Kind::StringValue("a \"${b}\"\n\u{1b}".into()))),
        ("password".into(), value(Kind::Secret(Box::default()))),
        ("rule".into(), value(Kind::List(ValueList { items: rules }))),
    ])
}

fn urn(token: &str, name: &str) -> Urn {
    StackName::new("shop", "dev").unwrap().urn(None, token, name).unwrap()
}

#[test]
fn each_language_gets_its_own_code_and_no_secret() {
    use Language::*;
    let (inputs, bucket) = (inputs(), urn("aws:s3/bucket:Bucket", "logs"));
    let resource = Resource { urn: &bucket, inputs: &inputs, protect: true };
    let languages = [Python, TypeScript, Go, Rust, PulumiPython, PulumiTypeScript, PulumiGo];
    let mut all = Vec::from(languages.map(|language| declare(&resource, language)));

    let rule = Attribute {
        name: "rule".into(),
        block: true,
        nesting: Nesting::List.into(),
        ..Default::default()
    };
    let address = urn("tf-aws:index:aws_s3_bucket", "module.a.aws_s3_bucket.logs");
    all.push(hcl::block(&Resource { urn: &address, ..resource }, &[rule]));
    insta::assert_snapshot!(all.join("\n\n"));
}

#[test]
fn the_language_is_told_by_the_command() {
    for (command, expected) in [
        ("/opt/go/bin/python3.12 infra", Some(Language::Python)),
        ("node --import tsx main.ts", Some(Language::TypeScript)),
        ("./main.py", Some(Language::Python)),
        ("go run .", Some(Language::Go)),
        ("cargo run -q", Some(Language::Rust)),
        ("./infra", None),
    ] {
        let program = Some(Program::Command(vec!["/bin/sh".into(), "-c".into(), command.into()]));
        let project = Project { program, root: "/nowhere".into(), ..Project::default() };
        assert_eq!(language(&project), expected, "{command}");
    }
}
