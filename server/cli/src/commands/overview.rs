//! `resmon stack`, with no subcommand.

use resmon_proto::v1::EntryInfo;

use crate::args::{Globals, OverviewArgs};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::words;
use crate::failure::Result;
use crate::text::{self, BOLD, Line};
use crate::{compat, entries, terminal};

pub async fn show(globals: &Globals, args: OverviewArgs) -> Result<()> {
    let context = Context::new(globals, None).await?;
    Daemon::with(globals, async |daemon| {
        let stacks = context.stacks(daemon).await?;
        let info = context.find(&stacks).ok_or_else(|| context.no_such_stack(&stacks))?;
        if args.show_name {
            return terminal::print_value(context.stack.stack());
        }
        let entries = entries::fetch(daemon, entries::request(&context, "")).await?;
        let mut lines = vec![
            Line::plain("Stack:   ").with(BOLD, context.stack.to_string()),
            Line::plain("Store:   ").then(compat::store_name(&daemon.connection).await?),
            Line::plain("Updated: ").then(text::timestamp(info.updated_ms)),
            Line::default(),
        ];
        let row = |entry: &EntryInfo| {
            let (name, kind) = words::name_and_type(&entry.urn);
            let extras = [(args.show_urns, &entry.urn), (args.show_ids, &entry.id)];
            let extras =
                Vec::from_iter(extras.into_iter().filter(|it| it.0).map(|it| it.1.as_str()));
            [name, kind, extras.join("  ")]
        };
        let extras = [(args.show_urns, "URN"), (args.show_ids, "ID")];
        let title =
            Vec::from_iter(extras.into_iter().filter(|it| it.0).map(|it| it.1)).join(" AND ");
        lines.extend(text::table(
            ["NAME", "TYPE", &title],
            &Vec::from_iter(entries.iter().map(row)),
        ));
        lines.push(Line::default());
        terminal::print(&lines)?;
        super::output::print(&context, daemon, None, args.show_secrets, false).await
    })
    .await
}
