use resmon_integration_tests::{Daemon, need, provider};

use crate::{Shop, exits_with};

#[test]
fn an_installed_provider_is_listed_described_and_given_classes() {
    need!(provider("random"));
    let shop = Shop::new();
    shop.resmon("plugin ls").succeeded().printed("tf-random");
    shop.resmon("schema random_pet").succeeded().printed("separator");
    shop.resmon("gen python tf-random random_pet").succeeded().printed("class ");
    exits_with(1, shop.resmon("schema random_pat")).printed("random_pet");
}

#[test]
fn a_schema_needs_neither_a_store_nor_a_daemons_leave() {
    need!(provider("random"));
    let shop = Shop::new();
    shop.resmon("schema random_pet").succeeded();
    assert!(!shop.0.path().join("state").exists() && !shop.0.path().join("key").exists());
    let _daemon = Daemon::start_in(&shop.0, |command| {
        command.args(["--allow-provider", "tf-tls"]);
    });
    shop.resmon("gen typescript random").succeeded().printed("class RandomPet");
}

#[test]
fn a_plugin_is_looked_for_where_the_project_says() {
    let shop = Shop::new();
    std::fs::remove_file(shop.0.work().join("resmon.yaml")).unwrap();
    let plugins = "{providers: [{name: acme, path: own-acme}]}";
    shop.0.write("Pulumi.yaml", format!("name: shop\nruntime: go\nplugins: {plugins}\n"));
    let import = shop.resmon("import acme:index:Thing a 1 --yes");
    exits_with(1, import).printed("own-acme holds no executable");
}

#[test]
fn an_install_that_names_no_provider_is_refused() {
    exits_with(2, Shop::new().resmon("plugin install resource")).printed("provider's name");
}
