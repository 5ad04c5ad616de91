//! Stack names, addresses and patterns, with Terraform's short types written out.

use std::borrow::Cow;

use resmon_model::{StackName, TerraformAddress, Urn};
use resmon_proto::v1;
use resmon_service::DEFAULT_STACK;

use super::{Result, invalid};

pub fn stack(name: Option<v1::StackName>) -> Result<StackName> {
    let v1::StackName { project, stack } = name.ok_or_else(|| invalid("`stack` is missing"))?;
    StackName::new(&project, if stack.is_empty() { DEFAULT_STACK } else { &stack }).map_err(invalid)
}

/// `aws_vpc` is `tf-aws:index:aws_vpc`.
pub fn type_token(text: &str) -> Cow<'_, str> {
    match text.split('_').next() {
        Some(name) if !name.is_empty() && !text.contains(':') => {
            format!("tf-{name}:index:{text}").into()
        }
        _ => text.into(),
    }
}

/// A whole URN is taken as it is: a Pulumi component's type need not have a `:`.
pub fn address(stack: &StackName, text: &str) -> Result<Urn> {
    stack.address(&expand(text, |_| true)).map_err(invalid)
}

pub fn optional_address(stack: &StackName, text: &str) -> Result<Option<Urn>> {
    (!text.is_empty()).then(|| address(stack, text)).transpose()
}

/// A pattern may be a bare name that holds `::`, so only what is plainly a short type is expanded.
pub fn pattern(text: &str) -> Result<String> {
    if text.is_empty() {
        return Err(invalid("no resource is named: give a URN, `TYPE::NAME` or a name"));
    }
    // The key of an instance may hold `::` too.
    if TerraformAddress::parse(text).is_some() {
        return Ok(text.into());
    }
    Ok(expand(text, is_short_type).into_owned())
}

pub fn is_short_type(text: &str) -> bool {
    text.split_once('_').is_some_and(|(provider, _)| {
        provider.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    })
}

fn expand(text: &str, is_short: fn(&str) -> bool) -> Cow<'_, str> {
    match text.split_once("::") {
        Some((types, name)) if !text.starts_with("urn:pulumi:") => {
            let full = |part| if is_short(part) { type_token(part) } else { Cow::from(part) };
            format!("{}::{name}", types.split('$').map(full).collect::<Vec<_>>().join("$")).into()
        }
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_short_type_in_an_address_is_written_out() {
        let stack = StackName::new("shop", "dev").unwrap();
        assert_eq!(
            address(&stack, "my:index:Site$aws_vpc$http::a_b::c").unwrap().address(),
            "my:index:Site$tf-aws:index:aws_vpc$tf-http:index:http::a_b::c"
        );
        let urn = "urn:pulumi:dev::shop::my_site::a";
        assert_eq!(address(&stack, urn).unwrap().as_str(), urn);
    }

    #[test]
    fn a_pattern_is_expanded_only_where_it_plainly_holds_a_short_type() {
        assert_eq!(pattern("aws_vpc::*").unwrap(), "tf-aws:index:aws_vpc::*");
        assert_eq!(pattern("*$aws_*::a").unwrap(), "*$tf-aws:index:aws_*::a");
        for text in ["my_name", "*::web", "a::b", "*_vpc::a", "a:b:C_d::e"] {
            assert_eq!(pattern(text).unwrap(), text);
        }
    }
}
