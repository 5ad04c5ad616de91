//! Files as editors and shells save them.

use resmon_integration_tests::{run, run_with_input};
use serde_json::json;

use crate::{Shop, exits_with};

type Save = fn(&str) -> Vec<u8>;

const MARKED: [Save; 3] = [
    |text| windows(text).into_bytes(),
    |text| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| windows(text).encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

fn windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// A shop with one file of each kind, and a command that reads each.
fn furnished() -> (Shop, [(&'static str, &'static str); 5]) {
    let shop = Shop::new();
    shop.up(json!({"a": "é"}));
    shop.0.write("passphrase", "é\n");
    run(shop.command("config set --secret key hush").env("RESMON_CONFIG_PASSPHRASE", "é"))
        .succeeded();
    with_passphrase(&shop, "preview --save-plan plan").succeeded();
    shop.resmon("stack export --file export").succeeded();
    let readers = [
        ("resmon.yaml", "config"),
        ("resmon.dev.yaml", "config"),
        ("passphrase", "config get key"),
        ("plan", "up --yes --plan plan"),
        ("export", "stack import --force --file export"),
    ];
    (shop, readers)
}

fn with_passphrase(shop: &Shop, line: &str) -> resmon_integration_tests::Exit {
    run(shop.command(line).env("RESMON_CONFIG_PASSPHRASE_FILE", "passphrase"))
}

#[test]
fn a_file_with_a_byte_order_mark_means_the_same() {
    std::thread::scope(|scope| {
        for save in MARKED {
            scope.spawn(move || {
                let (shop, readers) = furnished();
                for (file, line) in readers {
                    shop.0.write(file, save(&shop.read(file)));
                    with_passphrase(&shop, line).succeeded();
                }
                assert_eq!(shop.outputs()["a"], "é");
            });
        }
    });
}

#[test]
fn a_file_in_an_unknown_encoding_is_refused_with_the_cause() {
    let (shop, readers) = furnished();
    for (file, line) in readers {
        let text = shop.read(file);
        shop.0.write(file, b"#\n# caf\xe9\n");
        exits_with(2, with_passphrase(&shop, line)).printed("line 2 is not valid UTF-8");
        shop.0.write(file, b"a\0:\0");
        exits_with(2, with_passphrase(&shop, line)).printed("UTF-16 with no byte-order mark");
        shop.0.write(file, text);
    }
}

#[test]
fn a_mark_on_standard_input_is_no_part_of_a_value() {
    let shop = Shop::new();
    run_with_input(&mut shop.command("config set size"), &windows("é\n")).succeeded();
    assert_eq!(shop.resmon("config get size").stdout, "é\n");
}
