//! Providers' functions and ephemeral resources.

use resmon_integration_tests::{eventually, need};
use resmon_model::call::Invoke;
use resmon_model::{Properties, Value};
use resmon_provider::{Provider, Result};

use crate::rig::{Site, at, fails_with};
use crate::{fake, props};

async fn invoke(provider: &dyn Provider, token: &str, arguments: Properties) -> Result<Properties> {
    provider.invoke(Invoke { urn: None, token: token.into(), arguments }).await
}

#[tokio::test]
async fn a_function_is_called_on_protocol_5_and_its_mistakes_are_named() {
    let site = need!(Site::with("time"));
    let time = site.start("time", &props! {}).await.unwrap();
    let call = async |name: &str, arguments| {
        invoke(&*time, &format!("tf-time:function:{name}"), arguments).await
    };
    let parse = async |arguments| call("rfc3339_parse", arguments).await;
    let parsed = parse(props! {"arguments": ["2031-05-06T07:08:09Z"]}).await.unwrap();
    assert_eq!(at(&parsed, "result.year"), 2031.into());
    assert_eq!(parse(props! {"arguments": ["?"]}).await.unwrap()["result"], Value::Unknown);
    fails_with(
        parse(props! {"arguments": ["soon"]}).await,
        "invalid `timestamp` for rfc3339_parse",
    );
    fails_with(parse(props! {"arguments": [null]}).await, "must not be null");
    fails_with(parse(props! {"arguments": [[]]}).await, "`arguments[0]` must be a string");
    fails_with(parse(props! {}).await, "takes (timestamp), and the list `arguments` holds 0");
    fails_with(parse(props! {"arguments": ["a", "b"]}).await, "holds 2");
    fails_with(call("rfc3339_pars", props! {}).await, "Did you mean `rfc3339_parse`?");
}

#[tokio::test]
async fn a_function_takes_and_gives_dynamic_values_on_protocol_6() {
    let site = need!(Site::with("kubernetes"));
    let kubernetes = site.start("kubernetes", &props! {}).await.unwrap();
    let manifest = props! {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}};
    let arguments = [("arguments".into(), Value::List(vec![Value::Map(manifest.clone())]))].into();
    let text = invoke(&*kubernetes, "tf-kubernetes:function:manifest_encode", arguments).await;
    let arguments = props! {"arguments": [text.unwrap()["result"].as_str()]};
    let decoded = invoke(&*kubernetes, "tf-kubernetes:function:manifest_decode", arguments).await;
    assert_eq!(decoded.unwrap()["result"], Value::Map(manifest));
}

#[tokio::test]
async fn all_that_an_ephemeral_resource_gives_is_secret() {
    let random = need!(Site::with("random")).rig("random_pet", props! {}).await;
    let open = async |token, arguments| invoke(&*random.provider, token, arguments).await;
    let opened = open("tf-random:ephemeral:random_password", props! {"length": 9}).await.unwrap();
    assert_eq!(opened["result"].as_str().unwrap().len(), 9);
    assert!(opened.values().all(|output| matches!(output, Value::Secret(_))));
    fails_with(open("tf-random:ephemeral:random_password", props! {}).await, "is required");
    fails_with(open("tf-random:ephemeral:random_pet", props! {}).await, "That is a resource type");
    random.provider.end_run().await;
}

#[tokio::test]
async fn an_ephemeral_resource_is_renewed_and_then_closed_once() {
    let (rig, script) = fake::start().await;
    invoke(&*rig.provider, "tf-fake:ephemeral:fake_lease", props! {}).await.unwrap();
    let calls = || script.lock().unwrap().lease_calls.clone();
    eventually("it is renewed", async || calls().len() >= 2).await;
    assert_eq!(calls(), ["renew 0", "renew 0+"]);
    rig.provider.end_run().await;
    rig.provider.end_run().await;
    // The second renewal's reply may not have arrived.
    assert!(matches!(&calls()[2..], [only] if only.starts_with("close 0+")), "{:?}", calls());
}
