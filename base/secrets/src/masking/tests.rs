use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

mod gutters;
mod measure;

/// Credentials are put together at run time, so that no scanner takes this file for a leak.
fn noise(length: usize) -> String {
    let letters = "q7Lm2Vx9Rb4Tz8Kc1Wd5Hn3Jf6Gs0P".chars();
    letters.cycle().take(length).collect()
}

fn masked(text: &str) -> (String, Vec<(&'static str, usize)>) {
    let mut text = text.to_owned();
    let counts = Mask::default().apply(&mut text);
    (text, counts)
}

/// `§` in `frame` is where `secret` goes.
#[track_caller]
fn assert_masked(frame: &str, secret: &str, kind: &str) {
    let (text, counts) = masked(&frame.replace('§', secret));
    assert_eq!(text, frame.replace('§', MARKER));
    assert_eq!(counts, [(kind, frame.matches('§').count())], "{frame}");
}

/// Each line of the key becomes a marker, after its indentation and its sign in a diff.
#[track_caller]
fn assert_key_masked(frame: &str, key: &str) {
    let lines = key.split('\n').map(|line| {
        let start = line.len() - line.trim_start_matches(['+', ' ']).len();
        let end = if line.ends_with('\r') { "\r" } else { "" };
        let marker = if line.is_empty() { "" } else { MARKER };
        format!("{}{marker}{end}", &line[..start])
    });
    let (text, counts) = masked(&frame.replace('§', key));
    assert_eq!(
        text,
        frame.replace('§', &lines.collect::<Vec<_>>().join("\n"))
    );
    assert_eq!(counts, [("private key", frame.matches('§').count())]);
}

fn armoured(label: &str, body: &str) -> String {
    format!("-----BEGIN {label}-----{body}-----END {label}-----")
}

#[test]
fn provider_keys_are_masked_wherever_they_stand() {
    let key = |prefix: &str, length| format!("{prefix}{}", noise(length));
    for (secret, kind) in [
        (key("sk-", 48), "OpenAI key"),
        (key("sk-proj-", 120), "OpenAI key"),
        (key("sk-ant-api03-", 95), "Anthropic key"),
        (format!("sk-or-v1-{}", "3f".repeat(32)), "OpenRouter key"),
        (key("ghp_", 36), "GitHub token"),
        (key("github_pat_", 82), "GitHub token"),
        (key("glpat-", 20), "GitLab token"),
        (key("AKIA", 16).to_uppercase(), "AWS key"),
        (key("AIza", 35), "Google key"),
        (key("xoxb-1234567890-", 24), "Slack token"),
        (key("sk_live_", 24), "Stripe key"),
        (key("npm_", 36), "npm token"),
        (key("pypi-AgE", 60), "PyPI token"),
        (key("hf_", 34), "Hugging Face token"),
        (key(&format!("{}.", key("SG.", 22)), 43), "SendGrid key"),
        ([17, 40, 43].map(|n| key("eyJ", n)).join("."), "JWT"),
    ] {
        for frame in ["§", "é§ §é", "token = \"§\"", "\"a\\n§\"", "Bearer §"] {
            assert_masked(frame, &secret, kind);
        }
    }
}

#[test]
fn private_keys_are_masked_in_every_wrapping() {
    let line = noise(64);
    let lines = format!("\n{line}\n{line}\nAb==\n");
    for kind in ["", "RSA ", "EC ", "ENCRYPTED ", "OPENSSH "] {
        let key = armoured(&format!("{kind}PRIVATE KEY"), &lines);
        for wrapped in [
            key.clone(),
            key.replace('\n', "\r\n"),
            key.replace('\n', "\\n"),
            key.replace('\n', "\n+    "),
            key.replace('\n', "\\n\" +\n    \""),
        ] {
            assert_key_masked("a\n§\nb §", &wrapped);
        }
        let (cut_short, _) = key.split_once("\nAb").unwrap();
        assert_key_masked("§\n\nWhy does it not load?", cut_short);
        let (_, without_header) = key.split_once('\n').unwrap();
        assert_key_masked("$ tail key\n§\n", without_header);
    }
    let pgp = format!("\nComment: work laptop\n{lines}=x1Yz\n");
    let pgp = armoured("PGP PRIVATE KEY BLOCK", &pgp);
    assert_key_masked("§", &pgp);
    for public in [
        armoured("CERTIFICATE", &lines),
        armoured("PUBLIC KEY", &lines),
        armoured("PRIVATE KEY", "\n...\n"),
        armoured("PRIVATE KEY", "\";\nconst FOOTER: &str = \""),
    ] {
        assert_eq!(masked(&public).0, public);
    }
}

#[test]
fn values_are_masked_by_what_surrounds_them() {
    let random = noise(40);
    for (frame, secret, kind) in [
        ("postgres://app:§@db:5432/x", "s3cr@t", "URL password"),
        ("redis://:§@cache", "swordfish", "URL password"),
        ("git clone https://§@host/a.git", &random, "URL token"),
        ("https://host/file?se=2030&sig=§&sp=r", &random, "URL token"),
        ("https://host/a?X-Amz-Signature=§", &random, "URL token"),
        ("https://host/§/mcp", &"3f".repeat(32), "connector secret"),
        ("deploy --api-key '§' --now", &random, "key"),
        ("curl -u me:§ https://host", &random, "password"),
        ("Authorization: Bearer §.", &random, "bearer token"),
        ("Authorization: Basic §", &random, "authorization header"),
        ("hooks.slack.com/services/T1/B2/§", &random, "Slack webhook"),
        ("<password>§</password>", "hunter2", "password"),
        ("password = \"§\"", "swordfish", "password"),
        ("password = \"§\"", "pä\\\"ss", "password"),
        ("passphrase = '§'", "correct horse battery", "password"),
        ("{\"dbPassword\":\"§\"}", "Tr0ub4dor&3", "password"),
        ("{\\\"password\\\": \\\"§\\\"}", "hunter2", "password"),
        ("const PASSWORD: &str = \"§\";", "hunter2", "password"),
        ("DB_PASSWORD=§\nDB_PASS=§", "swordfish", "password"),
        ("it fails with password=§.", "hunter2", "password"),
        ("Server=db;Pwd=§;Pooling=true", "P@ssw0rd!", "password"),
        ("db:\n  password: §\r\n", "swordfish", "password"),
        ("  password: § # rotate", "Xk4vTq9 zLm2Rw", "password"),
        ("password: § # rotate", "password123", "password"),
        ("aws_secret_access_key = §", &random, "key"),
        ("SECRET_KEY = '§'", "k#9(x!v2@m$7q", "secret"),
        ("config['client_secret'] = b'§'", &random, "secret"),
        ("apiKey: `§`,", &random, "key"),
        ("GET /a?access_token=§&page=2", &random, "token"),
        (
            "token := \"§\"",
            "0b9f4c1e-77aa-4d0e-9c55-3e1f6a2b8d40",
            "token",
        ),
    ] {
        assert_masked(frame, secret, kind);
    }
}

#[test]
fn ordinary_text_and_code_are_untouched() {
    let samples = r#"
        task-management-service, disk-encryption-configuration-v2 and sk-learn-compatible-estimators
        risk-assessment0123456789abcdefghij
        password = read_password()
        password = candidate
        password = args.password2
        self.password = password
        connect(user=name, password=given, secret=other2)
        if password == "" || token === other {
        secret: String
        user_pass = '%s:%s' % pair
        secret: AES-256 keys only
        password: string
        secret: Option<Vec<u8>>,
        secret: Ed25519PrivateKey
        fn new(secret: Aes256Gcm, token: Base64UrlEncoded) {}
        secret::KeyStore::new()
        token = "identifier"
        eos_token = "<|endoftext|>"
        max_tokens = 4096
        id-token: write
        Send it as a Bearer token, with Bearer authentication.
        Authorization: Bearer ${ACCESS_TOKEN} or Bearer YOUR_ACCESS_TOKEN_123
        PASSWORD=$DB_PASSWORD SECRET=${SECRET} PWD=/home/me OLDPWD=/tmp
        password: "{{ vault_password }}"
        password = "<your password>"
        password = "changeme"
        password = "********"
        password = "[REDACTED]"
        api_key = "OPENAI_API_KEY"
        "password": "Enter your password", "newPassword": "Kennwort"
        url = "password=" + value + "&next=1"
        input("Password: ") or print("done")
        The password: whatever the user typed.
        postgres://user:password@localhost https://user:${PASS}@host ssh://git@host:22/a@b
        http://localhost:8080?mail=me@example.com
        sk-xxxxxxxxxxxxxxxxxxxxxxxx sk-ant-put-your-own-key-here
        docker run -u 1000:1000 --user postgres:postgres --token $TOKEN --secret id=npmrc
        Pass --password instead, as in https://host/a?key=name-of-the-sorting-column
        def connect(login=None, password=None):
        Label::DerivedSecret => b"derived", Token::Ident("a0123456789b".into())
        Plugin::Sha2Password => "caching_sha2_password",
        You must pass `Utf8Detection::Deny`, or t.pass("tests/pass/*.rs");
        #define SSL_kPSK 0x00000004u
        arn:aws:secretsmanager:us-west-2:1:secret:MyDatabase-a1b2c3
        key = generate_private_key("Ed25519")
        password = models.CharField(max_length=128)
        IsPassword = 30019i32, RAW_SECRET = "TRUNCATE"
        Load the library identified by 'name'.
        password=b64d(s1[i:j]) secret: Hmac<Sha256>, secret: x25519::SharedSecret,
        "password": "At least 8 characters", auth: image:v1.2.3, auth=crate::oauth2
        The default password is blank, and the default login and password differ.
        echo "$TOKEN" | docker login --password-stdin
        [{"value": "build2031", "name": "RELEASE"}, {"name": "DB_PASSWORD"}]
        password: String(255)
        password = generate(20)
        password = argv[1]
        password: the one that opens it
        passphrase: used to decrypt a key
        password = first if given else second
        NEW_PASSWORD = "newPassword", PROXY_PASSWORD = "ProxyPassword"
        DB_PASSWORD=password
        existingSecret: shop-tls-secret
        secret: SharedSecret
        {"WRONG_PASSWORD": 1045, "password": ["required", "min:12"]}
        salt = os.urandom(16)
        rocommunity public
        ldapsearch -W -b dc=shop -w "$PASSWORD"
        commit 9fceb02d0ae598e95dc970b74767f19372d61af8
        password_hash = "5e884898da28047151d0e56f8dc6292773603d0d"
    "#;
    for line in samples.lines().chain(["password = entry2\n    .read()"]) {
        assert_eq!(masked(line), (line.into(), vec![]));
    }
}

#[test]
fn a_secret_of_no_shape_is_masked_once_it_is_known() {
    let secret = "a plain phrase that opens the door";
    assert_eq!(masked(secret).0, secret);
    let known = KnownSecrets::default();
    let mask = known.mask();
    known.add(secret);
    known.add("ollama");
    let mut text = format!("é{secret}, {secret} ollama");
    assert_eq!(mask.apply(&mut text), [("key", 2)]);
    assert_eq!(text, "é[REDACTED], [REDACTED] ollama");
    assert_eq!(masked(secret).0, secret);
}

#[test]
fn f17_a_password_with_signs_is_masked_whole() {
    for password in [
        "Xk4&vTq9zLm2Rw",
        "Hn7(pWd3sYb8Qe",
        "!Jc5uNf8gAx1Ko",
        "Bs6mvRe3zU&m2Gy7pZ",
        "a;B3,x9$Lq]w",
        "Summer2031!",
    ] {
        for frame in [
            "db:\n  password: §\n",
            "db.password=§\r\n",
            "password = § # rotate",
            "+      - MYSQL_PASSWORD=§",
            "app.yml:12:  password: §",
        ] {
            assert_masked(frame, password, "password");
        }
    }
}

#[test]
fn f17_a_generated_password_that_reads_like_code_is_masked_whole() {
    for password in [
        "Tr0ub4dor(3)x",
        "Xk4<vTq9>zLm2Rw",
        "Xk4::vTq9zLm2Rw",
        "Xk4->vTq9zLm2Rw",
        "Xk4.vTq9.zLm2Rw",
        "Hn7(pWd3sYb8Qe",
        "0xJm4GWt7Zp2",
    ] {
        for frame in [
            "  password: §\n",
            "DB_PASSWORD=§",
            "{user: shop, password: §, port: 1}",
            "\"Server=db;User Id=sa;Password=§;\"",
            "Driver={x};PWD={§};",
            "mysql --password=§ shop",
        ] {
            assert_masked(frame, password, "password");
        }
    }
    for frame in ["\"password\": \"§\",", "db.password=§\n"] {
        assert_masked(frame, "Blue Moon 1984!", "password");
    }
}

#[test]
fn a_password_is_masked_in_the_rarer_syntaxes_too() {
    for frame in [
        "password:\n  §\n",
        "password = <<EOT\n§\nEOT",
        "password: !!binary §",
        "<password encrypted=\"false\">§</password>",
        "<add value=\"§\" key=\"DbPassword\"/>",
        "- value: §\n  name: DB_PASSWORD",
        "<setting name=\"Password\" serializeAs=\"String\">\n <value>§</value>",
        "<param-name>password</param-name>\n<param-value>§</param-value>",
        "<meta-data android:name=\"DB_PASSWORD\" android:value=\"§\"/>",
        "{default_password, <<\"§\">>},",
        "fastcgi_param DB_PASSWORD §;",
        "machine a.test\n  password §\n  login me",
        "default login me password §",
        "db:5433:shop:shop:§",
        "ldapmodify -D cn=shop \\\n  -w '§' -f a.ldif",
        "echo 'shop:§' | sudo chpasswd",
        "<auth-user-pass>\nshop\n§\n</auth-user-pass>",
        "new PDO($dsn, 'shop', '§');",
        "\"type\": \"random_password\", \"instances\": [{\"result\": \"§\"}]",
    ] {
        assert_masked(frame, &noise(14), "password");
    }
    assert_masked("mysql:\\/\\/shop:§@db", &noise(14), "URL password");
    assert_masked("mysql://shop:§@db", "Xk4vTq/9zLm2Rw", "URL password");
    assert_masked("GITHUB_PAT=§", &noise(40), "token");
}

#[test]
fn a_password_that_reads_like_a_name_a_call_or_a_sentence_is_masked() {
    let (env, yaml, ini) = (
        "DB_PASSWORD=§\n",
        "db:\n  password: §\n",
        "[db]\npassword = §",
    );
    let (json, code) = ("{\"password\": \"§\"}", "password = '§'");
    let phrases = [
        "passphrase: § # old",
        "pass_phrase=§\r\n",
        "GPG_PASSPHRASE=§",
    ];
    let numbers = [
        "{\"password\": §}",
        "{\"dbPassword\":§,\"a\":1}",
        "['password' => §,",
        yaml,
    ];
    let cases: [(&[&str], &[&str]); 7] = [
        (
            &["SuperSecret", "topsecret", "monkey", "my-strong-password"],
            &[env, yaml, ini, json, code],
        ),
        (&["MyDogsPassword"], &[env, ini, json, code]),
        (
            &["Summer(2031)", "tiger[1987]!", "Rocket(77)"],
            &[env, yaml, ini, "{user: shop, password: §}"],
        ),
        (&["correct horse battery staple"], &[yaml, ini, json]),
        (
            &["correct horse battery staple", "The cat sat on 2 mats"],
            &phrases,
        ),
        (&["83920174"], &numbers),
        (&["4821"], &["{\"password\": §}", yaml]),
    ];
    for (passwords, frames) in cases {
        for password in passwords {
            (frames.iter()).for_each(|frame| assert_masked(frame, password, "password"));
        }
    }
}

#[test]
fn wordpress_keys_and_salts_are_masked() {
    for (name, kind) in [
        ("AUTH_KEY", "key"),
        ("LOGGED_IN_KEY", "key"),
        ("NONCE_KEY", "key"),
        ("NONCE_SALT", "secret"),
    ] {
        let frame = format!("define( '{name}',   '§' );");
        assert_masked(&frame, "a|9-Xq{2 Lz+7#mR~vK4^tB8;nW1=pY6", kind);
        assert_masked(&frame, &" <%r7 ${Gk}`x://Q2m...[e]4Tz|9wB".repeat(2), kind);
        let unset = frame.replace('§', "put your unique phrase here");
        assert_eq!(masked(&unset).0, unset);
    }
}

#[test]
fn colours_hide_no_credential() {
    let secret = noise(36);
    for frame in [
        "\x1b[32mghp_§\x1b[m",
        "\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K: §\n",
        "\x1b[34;1m\"token\"\x1b[0m: \x1b[0;32m\"§\"\x1b[0m",
    ] {
        let (text, _) = masked(&frame.replace('§', &secret));
        assert!(text.contains(MARKER) && !text.contains("q7L"), "{text:?}");
    }
}

#[test]
fn f19_a_kubernetes_secret_is_masked_in_any_layout() {
    for frame in [
        "kind: Secret # shop\ndata: # base64\n  a: § # rotate",
        "kind: 'Secret'\ndata: {a: §}",
        r#"{"apiVersion":"v1","data":{"a":"§"},"kind":"Secret"}"#,
        "kind: Secret\nstringData:\n  a: |\n    §",
        "\"value\": \"§\",\n\"type\": \"string\",\n\"sensitive\": true",
    ] {
        assert_masked(frame, &noise(20), "secret");
    }
}

#[test]
fn f18_a_value_that_is_masked_once_is_masked_in_every_text() {
    let mut texts = [
        "login('me', 'Vq7mZt2xLr9w'); x = 'swordfish'; // swordfish are fish",
        "password: 'Vq7mZt2xLr9w', password_confirmation: 'Vq7mZt2xLr9w', pwd: 'swordfish'",
    ]
    .map(String::from);
    let mask = Mask::default();
    mask.apply_to_all(texts.iter_mut().collect());
    assert_eq!(
        texts.map(|text| text.replace(MARKER, "§")),
        [
            "login('me', '§'); x = '§'; // swordfish are fish",
            "password: '§', password_confirmation: '§', pwd: '§'"
        ]
    );
    let (other, mut later) = (Mask::default(), "-xVq7mZt2xLr9w".to_owned());
    other.learn(mask.values());
    other.apply(&mut later);
    assert_eq!(later, "-x[REDACTED]");
    assert!(!format!("{:?}", mask.values()).contains("Vq7"));
}

#[test]
fn f19_an_encoded_key_is_masked_and_an_encoded_certificate_is_not() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let pem = |label| armoured(label, &format!("\n{}\n", noise(64)));
    let once = BASE64_STANDARD.encode(pem("RSA PRIVATE KEY"));
    let der = [b"\x30\x2e\x02\x01\x00\x30\x05\x06", noise(40).as_bytes()].concat();
    for key in [
        BASE64_STANDARD.encode(&once),
        BASE64_STANDARD.encode(&der),
        hex::encode(pem("PRIVATE KEY")),
        hex::encode(&der),
        format!("{}\n  {}\n  {}", &once[..76], &once[76..152], &once[152..]),
        once,
    ] {
        assert_key_masked("blob: §\nnext: 1", &key);
    }
    let certificate = format!("ca: {}", BASE64_STANDARD.encode(pem("CERTIFICATE")));
    assert_eq!(masked(&certificate).0, certificate);
    let wide: String = "password=hunter2\n"
        .chars()
        .flat_map(|c| [c, '\0'])
        .collect();
    assert_eq!(masked(&wide).0.replace('\0', ""), "password=[REDACTED]\n");
}

#[test]
fn a_text_that_is_cut_anywhere_shows_no_part_of_a_credential() {
    let secret = noise(36);
    for frame in [
        "a ghp_§ b",
        "password = \"§\";",
        "redis://:§@host",
        "<token>§</token>",
    ] {
        let text = frame.replace('§', &secret);
        for cut in 1..text.len() {
            let mask = Mask::default();
            let first = mask.part(&text[..cut], 0..cut, true);
            let both = first + &mask.part(&text, cut..text.len(), false);
            let shown = |at| both.contains(&secret[at..at + 3]);
            assert!(!(0..33).any(shown), "{both}");
        }
    }
    for prompt in ["Password: ", ">>> ", "Compiling...", "ready"] {
        assert_eq!(Mask::default().part(prompt, 0..prompt.len(), true), prompt);
    }
}

/// Quadratic work on these would take hours.
#[test]
fn repetition_takes_linear_time() {
    let header = format!("-----BEGIN {} KEY-----", "PRIVATE");
    let footer = header.replace("BEGIN", "END");
    for piece in [
        "token=\"",
        "secret=(",
        "://a:",
        "-eyJaaaaaaaaa",
        "auth:\n ",
        "a.b:1:+key-\n",
        &header,
        &footer,
    ] {
        let text = piece.repeat(50_000 / piece.len());
        assert!(masked(&text).0.len() <= 2 * text.len());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_key_never_survives_and_no_text_panics(
        around in r#"(password|token|secret|://|Bearer |----|[=:@"'\\ \nb(\[{<>|,\x00-]|é|🙂|a1B2){0,24}"#,
    ) {
        let body = noise(36);
        let (text, _) = masked(&format!("{around} ghp_{body} {around}"));
        prop_assert!(!text.contains(&body));
        prop_assert_eq!(text.matches('\n').count(), 2 * around.matches('\n').count());
    }
}
