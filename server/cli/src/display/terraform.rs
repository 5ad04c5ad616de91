//! A resource of an HCL program is shown by its Terraform address alone, and without the types that
//! travel beside its values.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Event, PropertyChange};

use super::words;

/// The input or output that gives the types of the others.
pub const TYPES: &str = "__types";

/// Puts addresses in place of URNs, and of `TYPE::NAME`, wherever they are the name.
pub fn with_addresses(text: &str) -> Cow<'_, str> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
            (?<before> ^ | [^\w:$-] )
            (?: urn:pulumi: [\w.-]+ :: [\w.-]+ :: )?
            (?: tf-[\w-]+ : \w+ : (?<type> [\w-]+ ) | pulumi:providers:tf-[\w-]+ ) ::
            (?<name>
                (?: module \. [\w-]+ (?: \[ (?: \d+ | " (?: \\. | [^"\\] )* " ) \] )? \. )*
                (?: provider \[" | (?: data \. | ephemeral \. )? (?<named> [\w-]+ ) \. )
            )"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    if !text.contains("tf-") {
        return text.into();
    }
    NAMED.replace_all(text, |found: &Captures| {
        let [type_name, named] = ["type", "named"].map(|it| found.name(it).map(|it| it.as_str()));
        match type_name == named {
            true => format!("{}{}", &found["before"], &found["name"]),
            false => found[0].to_owned(),
        }
    })
}

pub fn hide_types(event: &mut Event) {
    let is_types = |change: &PropertyChange| change.path.split(['.', '[']).next() == Some(TYPES);
    match &mut event.kind {
        Some(Kind::Summary(summary)) => _ = summary.outputs.remove(TYPES),
        // An object's update would go unexplained if nothing but a type changes.
        Some(Kind::Step(step)) if words::is_root(step) || !step.changes.iter().all(is_types) => {
            step.changes.retain(|change| !is_types(change));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::with_addresses;

    #[test]
    fn only_a_name_that_is_an_address_stands_alone() {
        let shortened = [
            ("urn:pulumi:dev::a.b::tf-aws:index:aws_vpc::", "aws_vpc.this[0]"),
            ("tf-aws:index:aws_ami::", r#"module.a["x\"].y"].module.b[1].data.aws_ami.this"#),
            ("urn:pulumi:dev::a::pulumi:providers:tf-aws::", r#"provider["hashicorp/aws"].west"#),
        ];
        for (start, address) in shortened {
            let text = format!("{start}{address} needs '{start}{address}'");
            assert_eq!(with_addresses(&text), format!("{address} needs '{address}'"));
        }
        for kept in [
            "urn:pulumi:dev::a::tf-aws:index:aws_vpc::main",
            "urn:pulumi:dev::a::tf-aws:index:aws_vpc::example.com",
            "urn:pulumi:dev::a::my:index:Net$tf-aws:index:aws_vpc::aws_vpc.this",
            "urn:pulumi:dev::a::pulumi:providers:tf-aws::default",
        ] {
            assert_eq!(with_addresses(kept), kept);
        }
    }
}
