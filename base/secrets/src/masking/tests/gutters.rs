//! Files as commands print them, with something before each line.

use super::*;

/// What stands before the first line, which `grep` matched, and before the others. `#` is the number.
const GUTTERS: [(&str, &str); 16] = [
    ("     #\t", "     #\t"),
    ("#:", "#:"),
    ("#:", "#-"),
    ("k8s/db.yaml:#:", "k8s/db.yaml-#-"),
    ("01-db-2-shop.yaml:#:", "01-db-2-shop.yaml-#-"),
    ("my files/db:#:", "my files/db-#-"),
    ("./db.conf:", "./db.conf-"),
    ("02-db.yaml:", "02-db.yaml-"),
    ("HEAD:db.yaml:#:", "HEAD:db.yaml-#-"),
    ("\x1b[32m#\x1b[m:", "\x1b[32m#\x1b[m-"),
    ("   # │ ", "   # │ "),
    (
        "^1a2b3c4 (A 2031-03-04 10:00:01 +0000 #) ",
        "1a2b3c4d (A 2031-03-04 10:00:01 +0000 #) ",
    ),
    ("+", "+"),
    ("@@ -1,9 +0,0 @@\n-", "-"),
    ("> ", "> "),
    ("     #\t+", "     #\t+"),
];

fn printed(file: &str, (first, later): (&str, &str)) -> String {
    let lines = file.lines().enumerate().map(|(number, line)| {
        let gutter = if number == 0 { first } else { later };
        gutter.replace('#', &(number + 8).to_string()) + line + "\n"
    });
    lines.collect()
}

#[test]
fn a_gutter_hides_no_credential() {
    for (file, secret, kind) in [
        (
            "kind: Secret\ndata:\n  a: §\n  b: §\ntype: Opaque",
            "c3dvcmRmaXNo",
            "secret",
        ),
        (
            "- name: DB_PASSWORD\n  value: §",
            "Nv4lZx8Lq2Kd",
            "password",
        ),
        ("password: >-\n  §\nport: 1", "Nv4lZx8Lq2Kd", "password"),
        (
            "machine a.test\nlogin me\npassword §",
            "swordfish",
            "password",
        ),
        ("[db]\nuser = me\npassword = §", "swordfish", "password"),
        ("data:\n  a: §", "c3dvcmRmaXNo", "secret"),
        ("db:5432:shop:shop:§\n# end", "swordfish", "password"),
        ("port 1\nrequirepass §", "swordfish", "password"),
        (
            "passphrase: §\nport: 1",
            "correct horse battery staple",
            "password",
        ),
    ] {
        for gutter in GUTTERS {
            assert_masked(&printed(file, gutter), secret, kind);
        }
    }
}

#[test]
fn a_gutter_hides_no_line_of_a_key() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let key = armoured("PRIVATE KEY", &format!("\n{0}\n{0}\nZz9y\n", noise(64)));
    let encoded = BASE64_STANDARD.encode(&key);
    let wrapped = [
        &encoded[..76],
        &encoded[76..152],
        &encoded[152..228],
        &encoded[228..],
    ];
    let without_footer = key.rsplit_once("\nZz9y").unwrap().0;
    for file in [
        &key,
        &wrapped.join("\n"),
        without_footer,
        key.split_once('\n').unwrap().1,
    ] {
        for gutter in GUTTERS {
            let (text, _) = masked(&printed(file, gutter));
            assert!(!file.lines().any(|line| text.contains(line)), "{text}");
        }
    }
}

#[test]
fn both_sides_of_a_changed_value_are_masked() {
    let diff =
        "@@ -1,2 +1,2 @@\n - name: DB_PASSWORD\n-  value: Nv4lZx8Lq2Kd\n+  value: marmalade\n";
    let expected = diff
        .replace("Nv4lZx8Lq2Kd", MARKER)
        .replace("marmalade", MARKER);
    assert_eq!(masked(diff).0, expected);
}

#[test]
fn code_behind_a_gutter_is_untouched() {
    let code =
        "def login(password):\n    password = candidate\nkind: ConfigMap\ndata:\n  a: c3dvcmRmaXNo";
    for gutter in GUTTERS {
        let text = printed(code, gutter);
        assert_eq!(masked(&text).0, text);
    }
}
