//! Holds our `.proto` files against the descriptors that real providers serve by reflection.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use prost::Message;
use prost_types::field_descriptor_proto::Type;
use prost_types::{DescriptorProto, FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto};
use resmon_integration_tests::{PATIENCE, need, provider, temp_dir};
use resmon_provider::process::Launch;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Everything that some files declare, by full name.
#[derive(Default)]
struct Declared {
    methods: BTreeMap<String, MethodDescriptorProto>,
    messages: BTreeMap<String, DescriptorProto>,
    enums: BTreeMap<String, Vec<(String, i32)>>,
}

impl Declared {
    fn new(files: Vec<FileDescriptorProto>) -> Self {
        let mut declared = Self::default();
        for file in files {
            for service in &file.service {
                let name = |it: &MethodDescriptorProto| {
                    format!("{}.{}/{}", file.package(), service.name(), it.name())
                };
                declared.methods.extend(service.method.iter().map(|it| (name(it), it.clone())));
            }
            let scope = format!(".{}", file.package());
            let (nested_type, enum_type) = (file.message_type, file.enum_type);
            declared.add(scope, DescriptorProto { nested_type, enum_type, ..Default::default() });
        }
        declared
    }

    fn add(&mut self, name: String, message: DescriptorProto) {
        for inner in &message.nested_type {
            self.add(format!("{name}.{}", inner.name()), inner.clone());
        }
        for inner in &message.enum_type {
            let values = inner.value.iter().map(|it| (it.name().into(), it.number()));
            self.enums.insert(format!("{name}.{}", inner.name()), values.collect());
        }
        self.messages.insert(name, message);
    }
}

async fn reflect(program: PathBuf, services: &[&str]) -> Declared {
    let folder = temp_dir();
    let environment = [
        ("TF_PLUGIN_MAGIC_COOKIE".into(), COOKIE.into()),
        ("PLUGIN_UNIX_SOCKET_DIR".into(), folder.path().display().to_string()),
    ];
    let (environment, directory) = (environment.into(), folder.path().into());
    let launch = Launch {
        program,
        arguments: Vec::new(),
        environment,
        directory,
        max_resource_bytes: 1 << 20,
    };
    let (_process, greeting) = launch.start(PATIENCE, |_, _| {}).await.unwrap();
    let address = format!("unix://{}", greeting.split('|').nth(3).unwrap());
    let channel = tonic::transport::Endpoint::new(address).unwrap().connect().await.unwrap();
    let ask = |service: &&str| ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::FileContainingSymbol(service.to_string())),
    };
    let questions = tokio_stream::iter(services.iter().map(ask).collect::<Vec<_>>());
    let mut client = ServerReflectionClient::new(channel);
    let mut answers = client.server_reflection_info(questions).await.unwrap().into_inner();
    let mut files = Vec::new();
    while let Some(answer) = answers.message().await.unwrap() {
        let Some(MessageResponse::FileDescriptorResponse(answer)) = answer.message_response else {
            panic!("the provider does not describe {services:?}")
        };
        let decode = |file: &Vec<u8>| FileDescriptorProto::decode(&file[..]).unwrap();
        files.extend(answer.file_descriptor_proto.iter().map(decode));
    }
    Declared::new(files)
}

/// The providers' names for the fields that we call something else. Since many fields share a
/// type, this is what shows that a number means what we take it to mean.
fn their_names(ours: &str) -> &'static [&'static str] {
    match ours {
        "abilities" => &["client_capabilities", "server_capabilities"],
        "allows_null" => &["allow_null_value"],
        "argument" => &["function_argument"],
        "attribute" => &["attribute_name"],
        "attributes" => &["identity_attributes"],
        "blocks" => &["block_types"],
        "data_sources" => &["data_source_schemas"],
        "ephemerals" => &["ephemeral_resource_schemas"],
        "fewest" => &["min_items"],
        "flat" => &["flatmap"],
        "identity" => &[
            "current_identity",
            "new_identity",
            "planned_identity",
            "prior_identity",
            "target_identity",
            "upgraded_identity",
        ],
        "index" => &["element_key_int"],
        "inner" => &["nested_type"],
        "key" => &["element_key_string"],
        "legacy" => &["legacy_type_system"],
        "most" => &["max_items"],
        "moves_states" => &["move_resource_state"],
        "name" | "type" => &["target_type_name", "type_name"],
        "objects" => &["imported_resources"],
        "path" => &["attribute"],
        "planned" => &["planned_state"],
        "plans_deletes" => &["plan_destroy"],
        "prior" => &["prior_state"],
        "private" => &["planned_private", "prior_private", "target_private"],
        "proposal" => &["proposed_new_state"],
        "replace" => &["requires_replace"],
        "resources" => &["resource_schemas", "identity_schemas"],
        "schemas_may_be_cached" => &["get_provider_schema_optional"],
        "settings" => &["provider"],
        "source_type" => &["source_type_name"],
        "state" => &["current_state", "new_state", "target_state", "upgraded_state"],
        "stored" => &["raw_state", "raw_identity"],
        "text" => &["data"],
        "type_json" => &["type"],
        "value" => &["identity_data"],
        "variadic" => &["variadic_parameter"],
        "write_only" => &["write_only_attributes_allowed"],
        _ => &[],
    }
}

async fn assert_compatible(binary: PathBuf, package: &str) {
    let service = format!("{package}.Provider");
    let theirs = reflect(binary, &[&service, "plugin.GRPCController", "plugin.GRPCStdio"]).await;
    let descriptors = FileDescriptorSet::decode(resmon_proto_terraform::DESCRIPTORS).unwrap();
    let ours = Declared::new(descriptors.file);

    let mut pairs = Vec::new();
    let spoken = |name: &&String| name.starts_with(package) || name.starts_with("plugin.");
    for name in ours.methods.keys().filter(spoken) {
        let (our, their) = (&ours.methods[name], theirs.methods.get(name).expect(name));
        assert_eq!(our.server_streaming(), their.server_streaming(), "{name}");
        pairs.push((our.input_type().to_owned(), their.input_type()));
        pairs.push((our.output_type().to_owned(), their.output_type()));
    }
    let mut compared = BTreeSet::new();
    while let Some((our_name, their_name)) = pairs.pop() {
        if !compared.insert((our_name.clone(), their_name)) {
            continue;
        }
        for our in &ours.messages[&our_name].field {
            let place = format!("{our_name}.{} in {their_name}", our.name());
            let mut fields = theirs.messages[their_name].field.iter();
            let their = fields.find(|it| it.number == our.number).expect(&place);
            assert!(
                our.name == their.name || their_names(our.name()).contains(&their.name()),
                "{place}"
            );
            assert_eq!(our.label(), their.label(), "{place}");
            match (our.r#type(), their.r#type()) {
                (Type::Message, Type::Message) => {
                    pairs.push((our.type_name().into(), their.type_name()))
                }
                // These are the two messages that we decode later.
                (Type::Bytes, Type::Message) if their.type_name().ends_with(".Schema") => {
                    pairs.push((".terraform.Schema".into(), their.type_name()));
                }
                (Type::Bytes, Type::Message) if their.type_name().ends_with(".Attribute") => {
                    pairs.push((format!(".{package}.Attribute"), their.type_name()));
                }
                (Type::Enum, Type::Enum) => {
                    for (name, number) in &theirs.enums[their.type_name()][1..] {
                        let mut values = ours.enums[our.type_name()].iter();
                        assert!(
                            values.any(|it| it.0.ends_with(name) && it.1 == *number),
                            "{place}"
                        );
                    }
                }
                (our, their) => assert_eq!(our, their, "{place}"),
            }
        }
    }
    let reached = |name: &String| compared.iter().any(|(ours, _)| ours == name);
    let declared =
        |name: &&String| name.starts_with(".terraform.") || name.contains(&format!("{package}."));
    assert_eq!(ours.messages.keys().filter(declared).find(|name| !reached(name)), None);
}

#[tokio::test]
async fn protocol_5_is_declared_as_a_real_provider_serves_it() {
    assert_compatible(need!(provider("random")), "tfplugin5").await;
}

#[tokio::test]
async fn protocol_6_is_declared_as_a_real_provider_serves_it() {
    assert_compatible(need!(provider("kubernetes")), "tfplugin6").await;
}
