use resmon_integration_tests::{Daemon, Missing, Moto, TestStack, need, provider};
use resmon_sdk::{Output, Program, Resource, Stack, inputs, value};
use serde_json::json;

use crate::deleting_first;

pub fn set_up(project: &str) -> Result<(&'static Moto, TestStack), Missing> {
    provider("aws")?;
    let moto = Moto::shared()?;
    Ok((moto, moto.configure(Daemon::shared().stack(project))))
}

/// EC2's description of one object, like `describe(moto, "Subnet", id)`.
pub fn describe(moto: &Moto, kind: &str, id: &str) -> Option<String> {
    let key = match kind {
        "SecurityGroup" => "GroupId".into(),
        "KeyPair" => "KeyName".into(),
        _ => format!("{kind}Id"),
    };
    let query = format!("/?Action=Describe{kind}s&Version=2016-11-15&{key}.1={id}");
    moto.get("ec2", &query).filter(|answer| answer.contains(id))
}

pub fn vpc(stack: &Stack) -> Output {
    stack.resource("aws_vpc", "vpc", inputs! { cidr_block: "10.8.0.0/16" }).id()
}

pub fn role(stack: &Stack, description: &str) -> Resource {
    let policy = value!({
        Version: "2012-10-17",
        Statement: [{
            Effect: "Allow",
            Action: "sts:AssumeRole",
            Principal: { Service: "lambda.amazonaws.com" },
        }],
    });
    let inputs =
        inputs! { name: stack.project(), description, assume_role_policy: policy.to_json() };
    stack.resource("aws_iam_role", "role", inputs)
}

fn network(label: &'static str, cidr_block: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let vpc_id = vpc(stack);
        for (name, cidr_block) in [("public", "10.8.0.0/24"), ("private", cidr_block)] {
            let inputs = inputs! { vpc_id: &vpc_id, cidr_block };
            stack.export(name, stack.resource("aws_subnet", name, inputs).id());
        }
        let https =
            value!({ protocol: "tcp", from_port: 443, to_port: 443, cidr_blocks: [cidr_block] });
        let inputs = inputs! { vpc_id: &vpc_id, ingress: [https] };
        stack.export("group", stack.resource("aws_security_group", "group", inputs).id());
        stack.export("vpc", vpc_id);
        role(stack, label);
        stack.resource("aws_s3_bucket", "bucket", inputs! { bucket: "resmon-assets" });
        Ok(())
    }
}

#[tokio::test]
async fn a_network_a_role_and_a_bucket_go_through_their_whole_life() {
    let (moto, stack) = need!(set_up("aws-life"));
    let role = || moto.get("iam", "/?Action=GetRole&Version=2010-05-08&RoleName=aws-life");
    let bucket = || moto.get("s3", "/resmon-assets");

    let created = stack.up(network("first", "10.8.1.0/24")).await;
    assert_eq!(created.succeeded().changes().len(), 6, "{created:?}");
    let [vpc, public, private, group] =
        ["vpc", "public", "private", "group"].map(|name| created.output::<String>(name));
    assert!(describe(moto, "Subnet", &public).unwrap().contains(&vpc));
    assert!(describe(moto, "SecurityGroup", &group).unwrap().contains("10.8.1.0/24"));
    assert!(role().unwrap().contains("first") && bucket().is_some());
    stack.assert_settled(network("first", "10.8.1.0/24")).await;

    let changed = stack.up(network("second", "10.8.2.0/24")).await;
    changed.changed(["update role", "update group", "delete_replaced private", "replace private"]);
    let replacement: String = changed.output("private");
    assert!(describe(moto, "Subnet", &replacement).unwrap().contains("10.8.2.0/24"));
    assert_eq!(describe(moto, "Subnet", &private), None);
    let rules = describe(moto, "SecurityGroup", &group).unwrap();
    assert!(rules.contains("10.8.2.0/24") && !rules.contains("10.8.1.0/24"), "{rules}");
    assert!(role().unwrap().contains("second"));

    stack.destroy().await.succeeded().ordered("delete public", "delete vpc");
    let left =
        [("Vpc", vpc), ("Subnet", public), ("Subnet", replacement), ("SecurityGroup", group)];
    assert_eq!(left.map(|(kind, id)| describe(moto, kind, &id)), [None, None, None, None]);
    assert_eq!([role(), bucket()], [None, None]);
}

fn subnet(name: &'static str, cidr_block: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let inputs = inputs! { vpc_id: vpc(stack), cidr_block };
        stack.export("subnet", stack.resource("aws_subnet", name, inputs).id());
        Ok(())
    }
}

#[tokio::test]
async fn a_subnet_is_swapped_for_an_overlapping_one() {
    let (moto, stack) = need!(set_up("aws-subnet"));
    let wide: String = stack.up(subnet("wide", "10.8.0.0/24")).await.succeeded().output("subnet");
    stack.up(subnet("narrow", "10.8.0.0/25")).await.failed_with("InvalidSubnet.Conflict");
    assert!(describe(moto, "Subnet", &wide).is_some());

    let swapped = deleting_first(&stack).up(subnet("narrow", "10.8.0.0/25")).await;
    let narrow: String =
        swapped.changed_in_order(["delete wide", "create narrow"]).output("subnet");
    assert!(describe(moto, "Subnet", &narrow).unwrap().contains("10.8.0.0/25"));
    assert_eq!(describe(moto, "Subnet", &wide), None);
}

#[tokio::test]
async fn changed_default_tags_are_shown_on_the_resource() {
    let (_, mut stack) = need!(set_up("aws-default-tags"));
    let mut shown = Vec::new();
    for (tags, description) in [
        (json!({"team": "red", "old": "1"}), "first"),
        (json!({"team": "blue", "new": "1"}), "second"),
    ] {
        stack = stack.with_config("tf-aws:default_tags", json!({"tags": tags}));
        let program = move |stack: &Stack| {
            role(stack, description);
            Ok(())
        };
        shown.push(stack.up(program).await);
    }
    // The provider reads the old defaults back as the role's own `tags`, and so removes them there too.
    let changes = shown[1].succeeded().step("update role").changes.iter();
    let changes = Vec::from_iter(changes.filter(|it| !it.path.starts_with("tags.")));
    let sides = changes.iter().map(|it| (&*it.path, it.before.is_some(), it.after.is_some()));
    let expected = [
        ("description", true, true),
        ("tags_all.new", false, true),
        ("tags_all.old", true, false),
        ("tags_all.team", true, true),
    ];
    assert_eq!(sides.collect::<Vec<_>>(), expected, "{changes:?}");
    assert!(format!("{:?}", changes[3].after).contains("blue"));
}
