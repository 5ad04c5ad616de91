//! `resmon.v1.Schemas`.

use resmon_proto::v1::{self, schemas_server};
use resmon_service::{Error, Language, Release, Schemas};
use tonic::Request;

use super::wire::{filled, known, open, schema};
use super::{Replies, Reply, replies, reply, status};

const PIECE_BYTES: usize = 1 << 20;

pub struct SchemasEdge(pub Schemas);

#[tonic::async_trait]
impl schemas_server::Schemas for SchemasEdge {
    type DescribeSchemaStream = Replies<v1::DescribeSchemaResponse>;
    type GenerateClassesStream = Replies<v1::GenerateClassesResponse>;

    async fn describe_schema(
        &self,
        request: Request<v1::DescribeSchemaRequest>,
    ) -> Reply<Self::DescribeSchemaStream> {
        reply(request, |caller, wire| async move {
            let text =
                self.0.describe(&caller, &wire.subject, release(wire.version, wire.workspace));
            let text = text.await.map_err(status::shortened)?;
            Ok(replies(pieces(&text).map(|text| v1::DescribeSchemaResponse { text })))
        })
        .await
    }

    async fn get_schemas(
        &self,
        request: Request<v1::GetSchemasRequest>,
    ) -> Reply<v1::GetSchemasResponse> {
        reply(request, |caller, wire| async move {
            let release =
                Release { source: filled(wire.source), ..release(wire.version, wire.workspace) };
            let catalog = self.0.get(&caller, &wire.provider, release).await;
            schema::response(&*catalog.map_err(status::shortened)?, &wire.types)
                .map_err(status::shortened)
        })
        .await
    }

    async fn generate_classes(
        &self,
        request: Request<v1::GenerateClassesRequest>,
    ) -> Reply<Self::GenerateClassesStream> {
        reply(request, |caller, wire| async move {
            let language = match known(wire.language, "language")? {
                v1::Language::Unspecified => return Err(Error::invalid("`language` is missing")),
                v1::Language::Go => Language::Go,
                v1::Language::Python => Language::Python,
                v1::Language::Typescript => Language::TypeScript,
            };
            let release = release(wire.version, wire.workspace);
            let text = self.0.generate(&caller, language, &wire.provider, &wire.types, release);
            let text = text.await.map_err(status::shortened)?;
            Ok(replies(pieces(&text).map(|text| v1::GenerateClassesResponse { text })))
        })
        .await
    }
}

fn release(version: String, workspace: Option<v1::Workspace>) -> Release {
    Release {
        version: filled(version),
        source: None,
        workspace: open::workspace(workspace, Vec::new()),
    }
}

fn pieces(mut rest: &str) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        filled(piece.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_split_between_characters() {
        let text = "€".repeat(PIECE_BYTES / 2);
        let pieces: Vec<_> = pieces(&text).collect();
        assert!(pieces.len() == 2 && pieces.concat() == text);
    }
}
