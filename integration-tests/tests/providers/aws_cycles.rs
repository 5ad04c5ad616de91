//! AWS resources that need each other.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use resmon_integration_tests::{Moto, Report, need, provider};
use resmon_sdk::{Options, Output, Program, Stack, inputs, value};

use crate::aws::{describe, role, set_up, vpc};

/// One of the images that moto comes with.
const IMAGE: &str = "ami-12c6146b";

fn groups(link: fn(Output) -> Output) -> impl Program + Clone {
    move |stack: &Stack| {
        let admit = |name| {
            let peer = stack.reference("aws_security_group", name).id();
            value!([{ protocol: "tcp", from_port: 80, to_port: 80, security_groups: [peer] }])
        };
        let vpc_id = vpc(stack);
        for (name, ingress) in [("web", link(admit("db"))), ("db", admit("web"))] {
            let inputs = inputs! { vpc_id: &vpc_id, ingress };
            stack.export(name, stack.resource("aws_security_group", name, inputs).id());
        }
        Ok(())
    }
}

#[tokio::test]
async fn two_security_groups_admit_each_other() {
    let (moto, stack) = need!(set_up("aws-groups"));
    stack.preview(groups(|rules| rules)).await.failed_with("cycle").failed_with("ingress");

    // Null would leave the rules as they are at teardown.
    let program = groups(|rules| rules.deferred(value!([])));
    let created = stack.up(program.clone()).await;
    created.changed_in_order(["create vpc", "create web", "create db", "link web"]);
    let [web, db] = ["web", "db"].map(|name| created.output::<String>(name));
    assert!(describe(moto, "SecurityGroup", &web).unwrap().contains(&db));
    assert!(describe(moto, "SecurityGroup", &db).unwrap().contains(&web));
    stack.assert_settled(program).await;

    stack.destroy().await.changed_in_order(["unlink web", "delete db", "delete web", "delete vpc"]);
    assert_eq!([web, db].map(|id| describe(moto, "SecurityGroup", &id)), [None, None]);
}

fn write_function_code(path: &Path) {
    let mut archive = zip::ZipWriter::new(File::create(path).unwrap());
    archive.start_file("index.py", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"def handler(event, context): return event\n").unwrap();
    archive.finish().unwrap();
}

#[tokio::test]
async fn two_functions_hold_each_others_generated_name() {
    let (moto, stack) = need!(set_up("aws-functions"));
    let code = stack.folder().join("code.zip");
    write_function_code(&code);
    let program = move |stack: &Stack| {
        let role = role(stack, "functions").get("arn");
        for (name, peer) in [("ping", "pong"), ("pong", "ping")] {
            let peer = stack.reference("aws_lambda_function", peer).get("function_name");
            let inputs = inputs! {
                function_name: Output::generated_name(""),
                role: &role,
                filename: code.to_str(),
                handler: "index.handler",
                runtime: "python3.12",
                environment: [{ variables: { PEER: peer } }],
            };
            let function = stack.resource("aws_lambda_function", name, inputs);
            stack.export(name, function.get("function_name"));
        }
        Ok(())
    };
    let peer_of = |name: &str| {
        let answer = moto.get("lambda", &format!("/2015-03-31/functions/{name}/configuration"))?;
        let settings: serde_json::Value = serde_json::from_str(&answer).unwrap();
        Some(settings["Environment"]["Variables"]["PEER"].as_str().unwrap().to_owned())
    };
    let created = stack.up(program.clone()).await;
    created.changed(["create role", "create ping", "create pong"]);
    let [ping, pong] = ["ping", "pong"].map(|name| created.output::<String>(name));
    assert_eq!([peer_of(&ping), peer_of(&pong)], [Some(pong.clone()), Some(ping.clone())]);
    stack.assert_settled(program).await;

    stack.destroy().await.changed(["delete ping", "delete pong", "delete role"]);
    assert_eq!([peer_of(&ping), peer_of(&pong)], [None, None]);
}

/// AWS frees an interface when its instance ends. moto does not, and refuses to detach an
/// instance's only interface, so this swaps it for spares.
fn free_interface(moto: &Moto, interface: &str, instance: &str, subnet: &str) {
    let call = |query: String| moto.get("ec2", &format!("/?Version=2016-11-15&{query}")).unwrap();
    let id_in = |answer: String, prefix| {
        answer.split(['<', '>']).find(|text| text.starts_with(prefix)).unwrap().to_owned()
    };
    let attach_spare = |index: u8| {
        let spare = id_in(call(format!("Action=CreateNetworkInterface&SubnetId={subnet}")), "eni-");
        let place = format!("InstanceId={instance}&DeviceIndex={index}");
        call(format!("Action=AttachNetworkInterface&NetworkInterfaceId={spare}&{place}"));
    };
    attach_spare(1);
    let attachment = id_in(describe(moto, "NetworkInterface", interface).unwrap(), "eni-attach-");
    call(format!("Action=DetachNetworkInterface&AttachmentId={attachment}"));
    attach_spare(0);
}

#[tokio::test]
async fn an_interface_is_tagged_with_the_name_of_the_instance_that_uses_it() {
    let (moto, stack) = need!(set_up("aws-interface"));
    let program = |stack: &Stack| {
        let inputs = inputs! { vpc_id: vpc(stack), cidr_block: "10.8.0.0/24" };
        let subnet_id = stack.resource("aws_subnet", "subnet", inputs).id();
        stack.export("subnet", &subnet_id);
        let tags = inputs! { Instance: stack.reference("aws_instance", "vm").get("tags.Name") };
        let nic = stack.resource("aws_network_interface", "nic", inputs! { subnet_id, tags });
        let inputs = inputs! {
            ami: IMAGE,
            instance_type: "t3.micro",
            primary_network_interface: [{ network_interface_id: nic.id() }],
            tags: { Name: "front-door" },
        };
        stack.export("vm", stack.resource("aws_instance", "vm", inputs).id());
        stack.export("nic", nic.id());
        Ok(())
    };
    let created = stack.up(program).await;
    created.changed_in_order(["create vpc", "create subnet", "create nic", "create vm"]);
    let [nic, vm] = ["nic", "vm"].map(|name| created.output::<String>(name));
    assert!(describe(moto, "NetworkInterface", &nic).unwrap().contains("front-door"));
    assert!(describe(moto, "Instance", &vm).unwrap().contains(&nic));
    stack.assert_settled(program).await;

    free_interface(moto, &nic, &vm, &created.output::<String>("subnet"));
    let destroyed = stack.destroy().await;
    destroyed.changed_in_order(["delete vm", "delete nic", "delete subnet", "delete vpc"]);
    assert_eq!(describe(moto, "NetworkInterface", &nic), None);
}

fn keyed_instance(label: &'static str, user_data: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let secret = stack.resource("tls_private_key", "secret", inputs! { algorithm: "ED25519" });
        let with_vm = Options::new().replace_with(stack.reference("aws_instance", "vm"));
        let public_key = secret.get("public_key_openssh");
        let inputs = inputs! { key_name: Output::generated_name(""), public_key };
        let key_name = stack.with(with_vm).resource("aws_key_pair", "key", inputs).get("key_name");
        stack.export("key", &key_name);
        let inputs = inputs! {
            ami: IMAGE,
            instance_type: "t3.micro",
            key_name,
            user_data,
            user_data_replace_on_change: true,
            tags: { Name: label },
        };
        stack.export("vm", stack.resource("aws_instance", "vm", inputs).id());
        Ok(())
    }
}

#[tokio::test]
async fn a_key_pair_is_replaced_whenever_its_instance_is_and_only_then() {
    need!(provider("tls"));
    let (moto, stack) = need!(set_up("aws-key"));
    let key_in_use = |report: &Report| {
        let [key, vm] = ["key", "vm"].map(|name| report.output::<String>(name));
        assert!(describe(moto, "Instance", &vm).unwrap().contains(&key));
        assert!(describe(moto, "KeyPair", &key).is_some());
        key
    };
    let created = stack.up(keyed_instance("a", "echo one")).await;
    let first = key_in_use(created.changed_in_order(["create secret", "create key", "create vm"]));
    stack.up(keyed_instance("a", "echo one")).await.unchanged();
    let updated = stack.up(keyed_instance("b", "echo one")).await;
    assert_eq!(key_in_use(updated.changed(["update vm"])), first);

    let replaced = stack.up(keyed_instance("b", "echo two")).await;
    replaced.changed(["replace key", "replace vm", "delete_replaced key", "delete_replaced vm"]);
    let second = key_in_use(&replaced);
    assert_eq!(describe(moto, "KeyPair", &first), None);
    stack.assert_settled(keyed_instance("b", "echo two")).await;

    stack.destroy().await.changed_in_order(["delete vm", "delete key", "delete secret"]);
    assert_eq!(describe(moto, "KeyPair", &second), None);
}
