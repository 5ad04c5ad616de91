//! The freshest credentials are used, with no flag. The server turns the old ones away.

use std::cell::Cell;

use resmon_integration_tests::{Missing, Postgres, need, provider};
use serde_json::json;

use crate::project::{Project, role, settings};

/// A project that logs in as `user`, and has made the role `owned`.
struct Login {
    server: &'static Postgres,
    project: Project,
    user: &'static str,
    owned: String,
    /// Where the config holds the password.
    key: &'static str,
    rotations: Cell<u32>,
}

impl Login {
    fn by_default_provider(user: &'static str) -> Result<Self, Missing> {
        let server = provider("postgresql").and(Postgres::shared())?;
        let project = Project::on(server);
        project.set("tf-postgresql:username", user);
        Ok(Self::start(server, project, user, "tf-postgresql:password"))
    }

    fn by_explicit_provider(user: &'static str) -> Result<Self, Missing> {
        let server = provider("postgresql").and(Postgres::shared())?;
        let (project, mut settings) = (Project::new(), settings(server));
        settings["username"] = json!(user);
        project.use_provider(settings);
        Ok(Self::start(server, project, user, "password"))
    }

    fn start(
        server: &'static Postgres,
        project: Project,
        user: &'static str,
        key: &'static str,
    ) -> Self {
        server.create_guarded_user(user);
        let owned = format!("{user}_owned");
        let login = Self { server, project, user, owned, key, rotations: Cell::new(0) };
        login.rotate();
        login.create();
        login
    }

    fn create(&self) {
        self.project.declare(&[role(&self.owned, 1)]);
        self.project.resmon("up --yes").succeeded();
        assert!(self.server.has_role(&self.owned));
    }

    fn rotate_on_the_server(&self) -> String {
        self.rotations.set(self.rotations.get() + 1);
        let password = format!("walnut-{}-lantern", self.rotations.get());
        self.server.query(&format!("alter role {} password '{password}'", self.user));
        password
    }

    fn rotate(&self) {
        let password = self.rotate_on_the_server();
        self.project.resmon(&format!("config set --secret {} {password}", self.key)).succeeded();
    }

    fn assert_every_command_uses_the_new_password(&self) {
        let Self { server, project, owned, .. } = self;
        self.rotate();
        project.resmon("up --yes --expect-no-changes").succeeded();

        self.rotate();
        server.query(&format!("alter role {owned} connection limit 41"));
        project.resmon("refresh --yes").succeeded().printed("connection_limit: 1 → 41");

        self.rotate();
        project.resmon("destroy --yes").succeeded();
        assert!(!server.has_role(owned));

        self.create();
        self.rotate();
        project.declare(&[]);
        project.resmon("up --yes").succeeded();
        assert!(!server.has_role(owned));
    }

    fn assert_a_saved_plan_outlives_its_password(&self) {
        let Self { server, project, owned, .. } = self;
        project.declare(&[role(owned, 2)]);
        project.resmon("preview --save-plan plan.json").succeeded();
        self.rotate();
        project.resmon("up --yes --plan plan.json").succeeded();
        let limit = format!("select rolconnlimit from pg_roles where rolname = '{owned}'");
        assert_eq!(server.query(&limit), "2");
    }
}

#[test]
fn a_default_provider_uses_a_rotated_password() {
    need!(Login::by_default_provider("ada")).assert_every_command_uses_the_new_password();
}

#[test]
fn an_explicit_provider_uses_a_rotated_password_from_config() {
    need!(Login::by_explicit_provider("bob")).assert_every_command_uses_the_new_password();
}

#[test]
fn a_default_providers_password_may_rotate_under_a_saved_plan() {
    need!(Login::by_default_provider("cyd")).assert_a_saved_plan_outlives_its_password();
}

#[test]
fn an_explicit_providers_password_may_rotate_under_a_saved_plan() {
    need!(Login::by_explicit_provider("dot")).assert_a_saved_plan_outlives_its_password();
}

#[test]
fn a_stale_password_is_an_error_and_loses_nothing() {
    let login = need!(Login::by_default_provider("eve"));
    login.rotate_on_the_server();
    for command in ["up --yes", "refresh --yes", "destroy --yes"] {
        login.project.resmon(command).failed_with("password authentication failed");
    }
    login.rotate();
    login.project.resmon("up --yes --expect-no-changes").succeeded();
}

#[test]
fn a_new_time_out_is_no_change() {
    let login = need!(Login::by_default_provider("fay"));
    login.project.set("tf-postgresql:connect_timeout", 77);
    login.project.resmon("up --yes --expect-no-changes").succeeded();
}

#[test]
fn a_config_value_that_only_happens_to_equal_the_user_name_is_no_login() {
    let login = need!(Login::by_explicit_provider("gil"));
    login.project.set("owner", "gil");
    login.project.resmon("up --yes").succeeded();
    login.project.set("owner", "nobody");
    login.project.resmon("destroy --yes").succeeded();
}
