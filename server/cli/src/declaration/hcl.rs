//! A `resource` block.

use std::collections::BTreeMap;

use resmon_model::TerraformAddress;
use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{Attribute, Nesting, Value};

use super::Resource;
use super::literal::Syntax;

pub fn block(Resource { urn, inputs, protect }: &Resource, schema: &[Attribute]) -> String {
    let Some(step) = TerraformAddress::of(urn).and_then(|it| it.resource) else {
        return String::new();
    };
    let (kind, name) = (&step.type_name, &step.name);
    let comment = match format!("{kind}.{name}") == urn.name() {
        true => String::new(),
        false => {
            format!("# Its address must be {}\n", urn.name().replace(resmon_model::is_active, "?"))
        }
    };
    let [kind_label, label] = [kind, name].map(|text| Syntax::HCL.string(text));
    let body = body(inputs, schema, name, 1);
    let lifecycle =
        if *protect { "\n  lifecycle {\n    prevent_destroy = true\n  }\n" } else { "" };
    format!("{comment}resource {kind_label} {label} {{\n{body}{lifecycle}}}")
}

/// Attributes come first, and then blocks.
fn body(
    values: &BTreeMap<String, Value>,
    schema: &[Attribute],
    name: &str,
    depth: usize,
) -> String {
    let (indent, mut attributes, mut blocks) = ("  ".repeat(depth), String::new(), String::new());
    for (key, value) in values {
        let (known, name) = (schema.iter().find(|it| it.name == *key), format!("{name}_{key}"));
        let Some(attribute) = known.filter(|it| it.block) else {
            if !matches!(value.kind, Some(Kind::NullValue(_)))
                && !known.is_some_and(|it| it.read_only)
            {
                attributes +=
                    &format!("{indent}{key} = {}\n", Syntax::HCL.value(value, &name, depth));
            }
            continue;
        };
        let items = match (&value.kind, attribute.nesting()) {
            (Some(Kind::List(list)), _) => {
                list.items.iter().map(|it| (String::new(), it)).collect()
            }
            (Some(Kind::Map(map)), Nesting::Map) => map
                .entries
                .iter()
                .map(|(label, it)| (Syntax::HCL.string(label) + " ", it))
                .collect(),
            _ => vec![(String::new(), value)],
        };
        for (label, item) in items {
            let inner = match &item.kind {
                Some(Kind::Map(map)) => body(&map.entries, &attribute.attributes, &name, depth + 1),
                Some(Kind::NullValue(_)) => continue,
                _ => format!("{indent}  # Its values are secret.\n"),
            };
            blocks += &format!("\n{indent}{key} {label}{{\n{inner}{indent}}}\n");
        }
    }
    attributes + &blocks
}
