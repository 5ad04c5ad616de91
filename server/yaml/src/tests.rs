use std::path::Path;

use super::{Data, Document, Node};

fn document(text: &str) -> Document {
    Document::parse(Path::new("f.yaml"), text).unwrap()
}

fn refusal(text: &str) -> String {
    Document::parse(Path::new("f.yaml"), text).err().unwrap().message
}

/// The text of `before` once it has been made to mean what `after` means.
fn edited(before: &str, after: &str) -> String {
    document(before).edited(&document(after).root).unwrap()
}

#[test]
fn scalars_keep_their_text() {
    let root = document("[1.10, 007, no, 0x1f, 1e3, True, ~, '5', !!str 6, 2024-01-02, a<b]").root;
    let json = r#"[1.10,"007","no","0x1f",1e3,true,null,"5","6","2024-01-02","a\u003cb"]"#;
    assert_eq!(root.to_json(), json);
}

#[test]
fn a_mark_and_line_ends_do_not_change_the_meaning() {
    let plain = "a: |\n  one\n  two\nb: [x]\n";
    for saved in
        [format!("\u{feff}{plain}"), plain.replace('\n', "\r\n"), plain.replace('\n', "\r")]
    {
        assert_eq!(document(&saved).root, document(plain).root);
    }
}

#[test]
fn a_second_mark_does_not_change_the_meaning() {
    assert_eq!(document("\u{feff}\u{feff}a: 1\nb: 2\n").root, document("a: 1\nb: 2\n").root);
}

#[test]
fn utf16_is_read_and_saved_as_utf8() {
    let bytes: Vec<_> = "\u{feff}a: é\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let file = Document::parse(Path::new("f.yaml"), bytes).unwrap();
    assert_eq!(file.edited(&document("{a: é, b: 2}").root).unwrap(), "\u{feff}a: é\r\nb: 2\r\n");
}

#[test]
fn aliases_and_merge_keys_are_expanded() {
    let root = document("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  y: 3\nc: *a\n").root;
    assert_eq!(root.to_json(), r#"{"a":{"x":1,"y":2},"b":{"x":1,"y":3},"c":{"x":1,"y":2}}"#);
}

#[test]
fn a_damaged_file_is_refused_with_its_line() {
    assert!(refusal("a: 1\nb: \"open\n").starts_with("f.yaml:2: this is not valid YAML"));
    assert_eq!(refusal("a: 1\na: 2\n"), "f.yaml:2: `a` is given twice");
    assert!(refusal("a: 1\n---\nb: 2\n").starts_with("f.yaml:3: a second document"));
    assert!(refusal("a: !vault x\n").contains("needs quotes"));
    assert!(refusal("a: &a [*a]\n").starts_with("f.yaml:1:"));
}

#[test]
fn a_file_cannot_fill_the_memory_or_the_stack() {
    let level = |n: usize| format!("k{n}: &k{n} [{}]\n", vec![format!("*k{}", n - 1); 9].join(","));
    let laughs = "k0: &k0 x\n".to_owned() + &(1..30).map(level).collect::<String>();
    assert!(refusal(&laughs).contains("too large"));
    assert!(refusal(&"- ".repeat(200)).contains("too deeply"));
    let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 16), "*a,".repeat(1000));
    assert!(refusal(&long).ends_with("the limit is 32 MiB"));
    let (open, close) = ("[".repeat(40), "]".repeat(40));
    let tower = format!("a: &a {open}{close}\nb: {open}*a{close}\n");
    assert!(refusal(&tower).ends_with("the limit is 64 levels"));
}

#[test]
fn an_edit_that_could_not_be_read_back_is_refused() {
    let deep = (0..70).fold(Node::null(), |inner, _| Node::map_of("a", inner));
    assert!(document("").edited(&deep).unwrap_err().to_string().contains("64 levels"));
    assert!(document("").edited(&Node::map_of(&"k".repeat(2000), Node::null())).is_err());
}

#[test]
fn an_edit_keeps_comments_order_and_quoting() {
    let before =
        "# top\nconfig:\n    # why\n    b: 'x'  # right\n    a: 1 # one\n    c: 2\n\n# end\nz: 1\n";
    let after = "{z: 1, config: {a: two words, b: x, d: {secure: 'v1:a='}}}";
    assert_eq!(
        edited(before, after),
        "# top\nconfig:\n    # why\n    b: 'x'  # right\n    a: \"two words\" # one\n    d:\n      secure: v1:a=\n\n# end\nz: 1\n"
    );
}

#[test]
fn an_edit_keeps_the_mark_and_the_line_ends() {
    assert_eq!(edited("\u{feff}a: 1\r\n", "{a: 1, b: 2}"), "\u{feff}a: 1\r\nb: 2\r\n");
}

#[test]
fn an_edit_that_would_leak_through_an_alias_is_refused() {
    let changed = document("{a: {x: 2}, b: {x: 1}}").root;
    assert!(document("a: &a\n  x: 1\nb: *a\n").edited(&changed).is_err());
}

#[test]
fn every_layout_can_be_changed_into_every_other() {
    let layouts = [
        "",
        "# only a comment\n",
        "---\n",
        "c:\n",
        "c: # none\nd: 1\n",
        "c: ~\n",
        "c: {}\n",
        "c: {a: 1, b: [x]}",
        "{c: {a: 1}}\n",
        "c:\n  a: 1",
        "c:\n  a:\n  b: 2\n",
        "c:\n  é: ü # ß\n  a: 'it''s'\n",
        "c:\n  a: |\n    one\n    two\n\n  b: 2\n",
        "c:\n  a: >-\n    one\n    two\n",
        "c:\n  a:\n  - 1\n  - 2\n",
        "c:\n  a:\n    - 1\n",
        "c:\n  a:\n    - x: 1\n      y: -2\n    - - 3\n",
        "c:\n  a:\n    - y: -2\n",
        "c:\n  \"a:b\": \"no\"\n  a: \"\"\n",
    ];
    for before in layouts {
        for after in layouts.iter().filter(|after| !document(after).root.is_null()) {
            let result = document(before).edited(&document(after).root);
            assert!(result.is_ok(), "{before:?} could not become {after:?}");
        }
    }
}

#[test]
fn any_text_reads_back_as_it_was_set() {
    for text in
        ["", " a", "a: b", "#", "null", "1.10", "- x", "a\r\nb\n", "\u{85}\u{2028}\0\x7f", "*a"]
    {
        let mut root = Node::map_of(text, Node::string(text));
        *root.entry("list").unwrap() = Data::List(vec![Node::string(text)]).into();
        assert_eq!(document(&document("").edited(&root).unwrap()).root, root);
    }
}
