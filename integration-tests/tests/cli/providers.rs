use resmon_integration_tests::{need, provider};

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
fn an_install_that_names_no_provider_is_refused() {
    exits_with(2, Shop::new().resmon("plugin install resource")).printed("provider's name");
}
