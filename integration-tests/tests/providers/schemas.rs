//! What a program can learn of a provider, and call in it besides resources.

use resmon_integration_tests::{Daemon, need, provider};
use resmon_sdk::proto::schemas_client::SchemasClient;
use resmon_sdk::proto::{
    Attribute, GetSchemasRequest, GetSchemasResponse, Nesting, TypeKind, TypeName,
};
use resmon_sdk::{Stack, inputs};
use tonic::Status;

async fn get(provider: &str, types: &[(TypeKind, &str)]) -> Result<GetSchemasResponse, Status> {
    let name =
        |(kind, name): &(TypeKind, &str)| TypeName { kind: *kind as i32, name: (*name).into() };
    let types = types.iter().map(name).collect();
    let request = GetSchemasRequest { provider: provider.into(), types, ..Default::default() };
    let mut client = SchemasClient::new(Daemon::shared().connect().await.channel());
    Ok(client.get_schemas(request).await?.into_inner())
}

#[track_caller]
fn named<'a>(attributes: &'a [Attribute], name: &str) -> &'a Attribute {
    attributes.iter().find(|attribute| attribute.name == name).expect(name)
}

#[tokio::test]
async fn a_program_gets_the_schemas_that_it_asks_for() {
    need!(provider("tls").and(provider("time")));
    let asked = [
        (TypeKind::Unspecified, "tls_cert_request"),
        (TypeKind::DataSource, "tls_cert_request"),
        (TypeKind::Ephemeral, "tls_private_key"),
    ];
    let GetSchemasResponse { settings, types, .. } = get("tls", &asked).await.unwrap();
    assert!(named(&named(&settings, "proxy").attributes, "password").sensitive);
    let subject = named(&types[0].attributes, "subject");
    assert_eq!((subject.block, subject.nesting(), &*subject.r#type), (true, Nesting::List, ""));
    assert_eq!(named(&types[0].attributes, "dns_names").r#type, r#"["list","string"]"#);
    assert!(named(&types[0].attributes, "cert_request_pem").read_only);
    assert!(types[1].problem.contains("That is a resource type"), "{}", types[1].problem);
    assert!(named(&types[2].attributes, "algorithm").required);

    let functions = get("tf-time", &[]).await.unwrap().functions;
    assert_eq!(functions["rfc3339_parse"].parameters[0].r#type, r#""string""#);
    let built_in = get("terraform", &[(TypeKind::Unspecified, "terraform_data")]).await.unwrap();
    assert_eq!(named(&built_in.types[0].attributes, "input").r#type, r#""dynamic""#);
    for (provider, cause) in [("resmon", "only Terraform providers"), ("none", "not installed")] {
        assert!(get(provider, &[]).await.unwrap_err().message().contains(cause), "{provider}");
    }
}

#[tokio::test]
async fn an_sdk_calls_functions_and_opens_ephemeral_resources() {
    need!(provider("time").and(provider("random")));
    let program = |stack: &Stack| {
        let arguments = inputs! { arguments: ["2031-05-06T07:08:09Z"] };
        let parsed = stack.data("tf-time:function:rfc3339_parse", "parsed", arguments);
        let held =
            stack.resource("terraform_data", "held", inputs! { input: parsed.get("result") });
        stack.export("year", held.get("output.year"));
        stack.data("tf-random:ephemeral:random_password", "once", inputs! { length: 20 });
        Ok(())
    };
    let stack = Daemon::shared().stack("calling");
    assert_eq!(stack.up(program).await.changed(["create held"]).output::<u32>("year"), 2031);
    stack.assert_settled(program).await;
    stack.destroy().await.changed(["delete held"]);
}
