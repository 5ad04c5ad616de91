//! A provider's schemas, as messages.

use std::collections::HashSet;

use resmon_proto::v1::{self, Nesting};
use resmon_service::{
    Attribute, Catalog, Error, ErrorKind, Form, Parameter, Result, Type, TypeKind,
};

use super::known;

/// Asking for a large type over and over would make a reply of any size.
const MOST_REPEATS: usize = 1024;

pub fn response(catalog: &Catalog, asked: &[v1::TypeName]) -> Result<v1::GetSchemasResponse> {
    let distinct: HashSet<_> = asked.iter().map(|it| (it.kind, &it.name)).collect();
    if asked.len() - distinct.len() > MOST_REPEATS {
        return Err(Error::over_limit("`types` repeats itself too often: name each type once"));
    }
    let malformed = |why| Error::new(ErrorKind::Refused, why);
    let function = |name: &String| {
        let function = catalog.function(name).map_err(malformed)?;
        let schema = v1::FunctionSchema {
            parameters: function.parameters.iter().map(parameter).collect(),
            variadic: function.variadic.as_ref().map(parameter),
            return_type: function.returns.notation(),
        };
        Ok((name.clone(), schema))
    };
    Ok(v1::GetSchemasResponse {
        settings: attributes(&catalog.settings().map_err(malformed)?.shape),
        types: asked.iter().map(|name| type_schema(catalog, name)).collect::<Result<_>>()?,
        functions: catalog.function_names().map(function).collect::<Result<_>>()?,
    })
}

fn type_schema(catalog: &Catalog, asked: &v1::TypeName) -> Result<v1::TypeSchema> {
    let kind = match known(asked.kind, "kind")? {
        v1::TypeKind::Unspecified => TypeKind::Resource,
        v1::TypeKind::DataSource => TypeKind::DataSource,
        v1::TypeKind::Ephemeral => TypeKind::Ephemeral,
    };
    Ok(match catalog.schema(kind, &asked.name) {
        Ok(schema) => {
            v1::TypeSchema { attributes: attributes(&schema.shape), ..Default::default() }
        }
        Err(problem) => v1::TypeSchema { problem, ..Default::default() },
    })
}

fn attributes(shape: &Type) -> Vec<v1::Attribute> {
    shape.attributes().into_iter().flatten().map(|(name, it)| attribute(name, it)).collect()
}

fn attribute(name: &str, attribute: &Attribute) -> v1::Attribute {
    let Attribute { ref shape, form, required, computed, read_only, sensitive, write_only, .. } =
        *attribute;
    let nesting = match (form, shape) {
        (Form::Plain, _) => Nesting::Unspecified,
        (Form::Group, _) => Nesting::Group,
        (_, Type::List(_)) => Nesting::List,
        (_, Type::Set(_)) => Nesting::Set,
        (_, Type::Map(_)) => Nesting::Map,
        _ => Nesting::Single,
    };
    let (fewest, most) = match form {
        Form::Block { fewest, most } => (fewest as u64, most.unwrap_or(0) as u64),
        _ => (0, 0),
    };
    let is_plain = form == Form::Plain;
    v1::Attribute {
        name: name.into(),
        r#type: if is_plain { shape.notation() } else { String::new() },
        nesting: nesting.into(),
        attributes: if is_plain { Vec::new() } else { attributes(shape) },
        block: matches!(form, Form::Block { .. } | Form::Group),
        fewest,
        most,
        required,
        computed,
        read_only,
        sensitive,
        write_only,
    }
}

fn parameter(Parameter { name, shape, allows_null }: &Parameter) -> v1::Parameter {
    v1::Parameter { name: name.clone(), r#type: shape.notation(), allows_null: *allows_null }
}
