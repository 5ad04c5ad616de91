//! What `resmon schema` and `resmon gen` make of real schemas.

use resmon_codegen::{Language, Subject};
use resmon_integration_tests::{Missing, need};
use resmon_model::call::ProviderError;
use resmon_provider::Result;
use resmon_provider_terraform::{Choice, SearchPath, TerraformHost};

use crate::rig::{Site, fails_with};

/// The generator, on the schemas of a site's providers.
struct Host(TerraformHost);

impl Host {
    async fn describe(&self, subject: &str, version: Option<&str>) -> Result<String> {
        let subject = Subject::parse(subject).map_err(ProviderError::new)?;
        let catalog =
            self.0.catalog(&choice(&subject.package, version), &SearchPath::default()).await;
        catalog.and_then(|it| resmon_codegen::describe(&it, &subject)).map_err(ProviderError::new)
    }

    async fn generate(
        &self,
        language: Language,
        provider: &str,
        version: Option<&str>,
        types: &[String],
    ) -> std::result::Result<String, String> {
        let catalog = self
            .0
            .catalog(&choice(&resmon_codegen::package(provider), version), &SearchPath::default())
            .await?;
        resmon_codegen::generate(&catalog, version, language, types)
    }
}

fn choice(package: &str, version: Option<&str>) -> Choice {
    Choice { package: package.into(), version: version.map(Into::into), source: None }
}

fn host(provider: &str) -> std::result::Result<(Host, Site), Missing> {
    let site = Site::with(provider)?;
    Ok((Host(TerraformHost::new(site.path(""))), site))
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[tokio::test]
async fn a_type_or_a_provider_is_described() {
    let (host, _site) = need!(host("tls"));
    let text = host.describe("tls_cert_request", None).await.unwrap();
    assert_holds(
        &text,
        &[
            "tf-tls:index:tls_cert_request (resource type)\n",
            "\n  dns_names: list of string (optional)\n",
            "\n    common_name: string (optional)\n",
            "\n  cert_request_pem: string (output)\n",
            "secret",
        ],
    );
    assert_eq!(host.describe("tf-tls:index:tls_cert_request", None).await.unwrap(), text);
    let overview = host.describe("tf-tls", None).await.unwrap();
    assert_holds(&overview, &["\n  proxy: ", "Data sources:\n  tls_certificate\n"]);

    fails_with(host.describe("tls_privat_key", None).await, "Did you mean `tls_private_key`?");
    fails_with(host.describe("tls_private_key", Some("0.0.1")).await, "is not installed");
    fails_with(host.describe("aws:s3:Bucket", None).await, "not a type of a Terraform provider");
}

#[tokio::test]
async fn classes_are_generated_for_the_chosen_types() {
    let (host, _site) = need!(host("postgresql"));
    let types = ["postgresql_schema".into(), "postgresql_tables".into()];
    let python = host.generate(Language::Python, "postgresql", None, &types).await.unwrap();
    assert_holds(
        &python,
        &[
            "class PostgresqlSchema(resmon.TypedResource):",
            "        name: Input[str],\n",
            "        policy: Input[Sequence[Input[PostgresqlSchema_PolicyArgs]]] | None = None,\n",
            "def get_postgresql_tables(",
        ],
    );
    let typescript =
        host.generate(Language::TypeScript, "tf-postgresql", None, &types).await.unwrap();
    assert_holds(
        &typescript,
        &[
            "export class PostgresqlSchema extends resmon.Resource<PostgresqlSchemaOutputs> {",
            "  name: resmon.Input<string>;\n",
            "export function getPostgresqlTables(",
        ],
    );
    assert!(!python.contains("PostgresqlRole") && !typescript.contains("PostgresqlRole"));
    let all = host.generate(Language::Python, "postgresql", None, &[]).await.unwrap();
    assert_holds(&all, &["class PostgresqlRole("]);
}
