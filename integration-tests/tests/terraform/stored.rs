//! Objects that have been through a Terraform state file.

use resmon_integration_tests::need;
use resmon_provider_terraform::{StoredAttributes, StoredObject};

use crate::props;
use crate::rig::{at, aws, names};

#[tokio::test]
async fn an_object_with_no_inputs_is_planned_from_its_state_in_either_form() {
    let vpcs = need!(aws("aws_vpc").await);
    let inputs = props! {"cidr_block": "10.9.0.0/16", "tags": {"type": "string", "value": "x"}};
    let made = vpcs.read(&vpcs.create(inputs.clone()).await.unwrap()).await.unwrap().unwrap();
    let stored = || StoredObject::of(&made).unwrap();
    assert!(stored().identity.is_some() && !stored().has_own_private_data());

    let imported = stored().into_object("aws_vpc", &[]).unwrap();
    assert_eq!(vpcs.diff(&imported, inputs.clone()).await.unwrap().differs, Some(false));
    assert_eq!(vpcs.read(&imported).await.unwrap().unwrap().outputs, made.outputs);
    let retagged = props! {"cidr_block": "10.9.0.0/16", "tags": {"type": "string", "value": "y"}};
    assert_eq!(names(&vpcs.diff(&imported, retagged).await.unwrap().changed), ["tags.value"]);

    let id = made.id.clone().unwrap();
    let flat = [("id", &*id), ("cidr_block", "10.9.0.0/16"), ("tags.%", "1"), ("tags.value", "x")];
    let attributes = StoredAttributes::Flat(flat.map(|(key, it)| (key.into(), it.into())).into());
    let old = StoredObject { attributes, identity: None, ..stored() };
    let read = vpcs.read(&old.into_object("aws_vpc", &[]).unwrap()).await.unwrap().unwrap();
    assert_eq!(at(&read.outputs, "tags.value"), "x".into());
    assert_eq!(vpcs.diff(&read, inputs).await.unwrap().differs, Some(false));
}
