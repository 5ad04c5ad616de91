use resmon_integration_tests::{run, run_with_input};
use serde_json::json;

use crate::{PROGRAM, Shop, exits_with};

/// As Pulumi wrote it, under the passphrase `x`. The token is `s3cret`.
const SECURE: &str = "\u{feff}# Kept.\r
encryptionsalt: v1:Q0Z+SiBH/iA=:v1:AChRWpVu1SFFcc9P:bMSMy/nEWhl/nn/mndbAQFvuuC7p6A==\r
config:\r
  shop:token:\r
    secure: v1:KQhqy2uCrMn85CqW:hgoloM+lHRwDrLw8uOdIOJTuSzvUHQ==\r
";

#[test]
fn a_secure_value_reaches_the_program_and_no_output() {
    let shop = Shop::running(json!(format!("echo leaking s3cret; exec '{PROGRAM}'")));
    shop.0.write("Pulumi.dev.yaml", SECURE);
    shop.0.write("passphrase", "x\n");
    let up = run(shop.command("up --yes").env("PULUMI_CONFIG_PASSPHRASE_FILE", "passphrase"));
    let up = up.succeeded().printed("leaking [secret]");
    assert!(!(up.stdout + &up.stderr).contains("s3cret"));
    assert_eq!(shop.outputs(), json!({"token": "[secret]"}));
    assert_eq!(shop.resmon("stack output token --show-secrets").stdout, "s3cret\n");
    let shown = run(shop.command("up -y --show-secrets").env("RESMON_CONFIG_PASSPHRASE", "x"));
    shown.succeeded().printed("token: \"s3cret\"");
    shop.resmon("config").succeeded().printed("[secret]");
    shop.resmon("stack export --show-secrets").succeeded().printed("s3cret");
}

#[test]
fn a_wrong_or_missing_passphrase_changes_nothing_and_names_the_file() {
    let shop = Shop::running(json!("touch ran"));
    shop.0.write("resmon.dev.yaml", SECURE);
    exits_with(2, shop.resmon("up --yes")).printed("resmon.dev.yaml need a passphrase");
    let set = run(shop.command("config set token new").env("RESMON_CONFIG_PASSPHRASE", "y"));
    exits_with(2, set).printed("resmon.dev.yaml").printed("passphrase");
    assert!(!shop.has("ran") && shop.read("resmon.dev.yaml") == SECURE);
}

#[test]
fn a_new_file_is_announced_so_that_a_mistyped_stack_shows() {
    let shop = Shop::new();
    let first = shop.resmon("config set size 1 --stack prdo").succeeded();
    assert_eq!(first.printed("resmon.prdo.yaml for the stack shop/prdo").stdout, "");
    assert_eq!(shop.resmon("config set size 2 --stack prdo").succeeded().stderr, "");
}

#[test]
fn a_secret_from_standard_input_is_stored_encrypted() {
    let shop = Shop::new();
    shop.0.write("resmon.dev.yaml", "# Mine.\nconfig:\n  size: 1.10 # Exactly.\n");
    let command = |line| {
        let mut command = shop.command(line);
        command.env("RESMON_CONFIG_PASSPHRASE", "x");
        command
    };
    run_with_input(&mut command("config set --secret --path db.key"), "two\nlines\n").succeeded();
    let file = shop.read("resmon.dev.yaml");
    assert!(
        file.starts_with("# Mine.\nconfig:\n  size: 1.10 # Exactly.\n") && !file.contains("lines"),
        "{file}"
    );
    assert_eq!(run(&mut command("config get --path db.key")).stdout, "two\nlines\n");
    shop.resmon("config rm db").succeeded();
    assert_eq!(
        shop.resmon("config --json").json(),
        json!({"shop:size": {"value": "1.10", "secret": false}})
    );
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let (shop, damaged) = (Shop::running(json!("touch ran")), "config:\n  a: 1\n b: [\n");
    shop.0.write("resmon.dev.yaml", damaged);
    for line in ["up --yes", "config set a 2", "config rm a"] {
        exits_with(2, shop.resmon(line)).printed("resmon.dev.yaml:3");
    }
    assert!(!shop.has("ran") && shop.read("resmon.dev.yaml") == damaged);
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let shop = &Shop::new();
    std::thread::scope(|scope| {
        for key in 0..8 {
            scope.spawn(move || shop.resmon(&format!("config set k{key} -1")).succeeded());
        }
    });
    assert_eq!(shop.resmon("config --json").json().as_object().unwrap().len(), 8);
}

#[test]
fn a_key_that_looks_misspelt_is_a_warning() {
    let shop = Shop::new();
    shop.0.write("resmon.dev.yaml", "");
    shop.0.write("resmon.yaml", format!("name: shop\ncommand: [{PROGRAM:?}]\nconfig: {{size: 1}}"));
    let warns = |line, meant| {
        shop.resmon(line).succeeded().printed(&format!("did you mean `{meant}`?"));
    };
    for line in ["config set region a", "config set --path db.host a", "config set zone1 a"] {
        assert_eq!(shop.resmon(line).succeeded().stderr, "");
    }
    assert_eq!(shop.resmon("config set zone2 b").succeeded().stderr, "");
    assert_eq!(shop.resmon("preview -c size=2").succeeded().stderr, "");
    warns("preview -c regoin=b", "shop:region");
    warns("preview -c shpo:other=b", "shop");
    warns("config set --path db.hots b", "host");
    warns("config set szie 2", "shop:size");
    warns("preview", "shop:size");
}

#[test]
fn input_without_an_end_or_a_bottom_is_refused_by_its_limit() {
    let shop = Shop::new();
    shop.shell("resmon config set a < /dev/zero").failed_with("64 MiB");
    shop.resmon("config set --path a[999999999] 1").failed_with("the limit for that index is 0");
    for depth in [64, 50_000] {
        let path = vec!["a"; depth].join(".");
        shop.resmon(&format!("config set --path {path} 1")).failed_with("64 levels");
    }
    assert!(!shop.has("resmon.dev.yaml"));
    for nest in ["[", "{a: ", "- "] {
        shop.0.write("resmon.dev.yaml", nest.repeat(100_000));
        exits_with(2, shop.resmon("config")).printed("64 levels");
    }
}
