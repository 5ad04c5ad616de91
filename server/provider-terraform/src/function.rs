//! A provider's own functions, which need no settings and touch nothing.

use resmon_model::call::ProviderError;
use resmon_model::{Properties, Value};
use resmon_proto_terraform::{CallError, CallRequest};
use resmon_provider::{Result, shortened};

use crate::catalog::{Function, Parameter};
use crate::codec::encode;
use crate::data::Data;
use crate::provider::{TerraformProvider, checked_config};
use crate::record::outputs_of;
use crate::schema::{Attribute, Type};
use crate::secrets::Secrets;

const ARGUMENTS: &str = "arguments";
const RESULT: &str = "result";

pub(crate) async fn call(
    provider: &TerraformProvider,
    token: &str,
    inputs: &Properties,
) -> Result<Properties> {
    let name = token.rsplit(':').next().unwrap_or(token);
    let function = provider.catalog.function(name).map_err(ProviderError::new)?;
    let parameters = parameters(name, &function, inputs).map_err(ProviderError::new)?;
    let tuple = Type::Tuple(parameters.iter().map(|it| it.shape.clone()).collect());
    let config = checked_config(inputs, &holder(ARGUMENTS, tuple), &format!("call of {name}"))?;
    let arguments = config.field(ARGUMENTS);
    let is_missing = |(argument, it): &(&Data, &&Parameter)| argument.is_null() && !it.allows_null;
    if let Some((_, missing)) = arguments.parts().zip(&parameters).find(is_missing) {
        let parameter = &missing.name;
        return Err(ProviderError::new(format!("the `{parameter}` of {name} must not be null")));
    }
    if arguments.has_unknown() {
        return Ok([(RESULT.into(), Value::Unknown)].into());
    }
    let request =
        CallRequest { name: name.into(), arguments: arguments.parts().map(encode).collect() };
    let reply = provider.reply(provider.plugin.call(request).await).await?;
    if let Some(CallError { text, argument }) = reply.error {
        let text = shortened(&text);
        let culprit = argument.and_then(|index| parameters.get(usize::try_from(index).ok()?));
        return Err(ProviderError::new(match culprit {
            Some(parameter) => format!("invalid `{}` for {name}: {text}", parameter.name),
            None => format!("{name} failed: {text}"),
        }));
    }
    let result = provider.decode(reply.result.as_ref(), &function.returns)?;
    let state = Data::Map([(RESULT.into(), result)].into());
    Ok(outputs_of(state, &holder(RESULT, function.returns), &Secrets::default()))
}

/// One for each argument that is given.
fn parameters<'a>(
    name: &str,
    function: &'a Function,
    inputs: &Properties,
) -> std::result::Result<Vec<&'a Parameter>, String> {
    let given = match inputs.get(ARGUMENTS).map(Value::revealed) {
        None | Some(Value::Null) => 0,
        Some(Value::List(items)) => items.len(),
        Some(other) => {
            return Err(format!("`{ARGUMENTS}` must be a list, not {}", other.type_name()));
        }
    };
    let further = function.variadic.iter().cycle();
    let parameters: Vec<_> = function.parameters.iter().chain(further).take(given).collect();
    if parameters.len() == given && given >= function.parameters.len() {
        return Ok(parameters);
    }
    let mut names: Vec<_> = function.parameters.iter().map(|it| it.name.clone()).collect();
    names.extend(function.variadic.iter().map(|it| format!("{}...", it.name)));
    Err(format!("{name} takes ({}), and the list `{ARGUMENTS}` holds {given}", names.join(", ")))
}

fn holder(name: &str, shape: Type) -> Type {
    Type::Object([(name.into(), Attribute::plain(shape))].into())
}
