//! Credentials that are known by what directly surrounds them: a URL, a command or a tool's file.

use super::{providers::is_filled_in, search::Search, shapes::Shape, values, words};

macro_rules! placed {
    ($kind:literal, $hints:expr, $pattern:expr, $is_real:expr) => {
        Shape {
            kind: $kind,
            search: Search::new(&$hints, $pattern),
            is_real: $is_real,
        }
    };
}

pub(super) static PLACES: [Shape; 40] = [
    placed!(
        "Telegram token",
        [":aa"],
        r"(?:\b|bot)[0-9]{8,10}:(AA[\w-]{33})",
        is_generated
    ),
    placed!(
        "Slack webhook",
        ["hooks.slack.com"],
        r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})",
        is_filled_in
    ),
    placed!(
        "webhook",
        ["/api/webhooks/", "/incomingwebhook/"],
        r"/api/webhooks/[0-9]+/([\w-]{40,})|/IncomingWebhook/([\w/-]{32,})",
        is_generated
    ),
    placed!(
        "URL password",
        ["://", ":\\/\\/"],
        r#":(?://|\\/\\/)[^\s/:?#\[\]"'`]*:([^\s/"'`\\]+)@[\w\[$<{]"#,
        |value| value.len() > 2 && is_chosen(value) && !is_port_and_more(value)
    ),
    placed!(
        "URL password",
        ["@tcp(", "jdbc:oracle:"],
        r#"\w:([^\s:"'`]+)@tcp\(|jdbc:oracle:\w+:\w+/([^\s"'`]+)@"#,
        is_chosen
    ),
    placed!(
        "URL token",
        ["://"],
        r"https?://([\w-]{20,}):?@\w",
        is_generated
    ),
    placed!(
        "URL token",
        ["sig=", "signature=", "key=", "auth=", "code="],
        r"[?&;](?i:sig|(?:x-amz-|x-goog-)?signature|key|auth|code)=([\w%+/~-]{20,}=*)",
        is_generated
    ),
    placed!(
        "connector secret",
        ["/mcp"],
        r"/([0-9a-f]{64})/(?:desktop/)?mcp\b",
        is_generated
    ),
    placed!(
        "password",
        ["curl"],
        r#"\s(?:-u|--user) +["']?[\w.@-]+:([^\s"'`\\/]{6,})"#,
        is_mixed
    ),
    placed!(
        "password",
        ["-u ", "--user "],
        r#"\s(?:-u|--user) +["']?[\w.@-]+:([^\s"'`\\/]{8,})"#,
        is_generated
    ),
    placed!(
        "password",
        [
            "mysql",
            "mariadb",
            "sshpass",
            " login ",
            "redis-cli",
            "sqlcmd",
            "mongosh"
        ],
        concat!(
            r"\b(?:(?:mysql\w*|mariadb)(?: [^\n|]{0,200}?)? -p",
            r"|(?:sshpass|mongosh|(?:docker|podman|az|cf|oc) login)(?: [^\n|]{0,200}?)? -p ?",
            r"|redis-cli(?: [^\n|]{0,200}?)? -a |sqlcmd(?: [^\n|]{0,200}?)? -P ?)",
            r#"(?:'([^'\n]{4,})'|"([^"\n]{4,})"|([^\s"'`]{4,}))"#,
        ),
        is_chosen
    ),
    placed!(
        "password",
        ["identified ", "convertto-securestring"],
        concat!(
            r"(?:(?:IDENTIFIED|(?i:(?:user|grant) [^\n]{0,200}identified))(?i: (?:with \w+ )?by)",
            r"|ConvertTo-SecureString(?: -String)?) +",
            r#"(?:'([^'\n]{4,})'|"([^"\n]{4,})")"#,
        ),
        is_chosen
    ),
    // The last argument of a call that logs in.
    placed!(
        "password",
        [
            "auth(",
            "auth=(",
            "credential(",
            "credentials(",
            "connection(",
            "login(",
            "authentication("
        ],
        concat!(
            r"(?:[aA]uth=?|Credentials?|getConnection|\.login|PasswordAuthentication)\(",
            r#"(?:[^\n(),]{1,200}, *){1,3}(?:'([^'\s]{6,})'|"([^"\s]{6,})")[).]"#,
        ),
        is_mixed
    ),
    // A login as `user:password`: in a setting, in HAProxy, and in Postfix's `sasl_passwd`.
    placed!(
        "password",
        ["auth", "credentials", "userpwd", "]:"],
        concat!(
            r#"(?m)(?:(?i:auth|auth.user.info|credentials|userpwd)["']?(?: *[:=,] *| +)["']?"#,
            r#"|^\[[\w.-]+\]:[0-9]+[ \t]+)[\w.@-]+:([^\s"'`/:\\][^\s"'`/\\]{5,})"#,
        ),
        |value| is_chosen(value) && !values::could_be_code(value)
    ),
    placed!(
        "password",
        ["--password-stdin", "sudo -s", "--with-token"],
        concat!(
            r#"\becho (?:-n )?(?:'([^'\n]{4,})'|"([^"\n]{4,})"|([^\s"'`|]{4,})) *\|"#,
            r"[^\n|]{0,200}?(?:--password-stdin|sudo -S|--with-token)",
        ),
        is_chosen
    ),
    // PHP's and Perl's database drivers take the password as their third argument.
    placed!(
        "password",
        ["mysql", "pdo(", "dbi->"],
        r#"\b(?:mysqli?_connect|mysqli|PDO|DBI->connect)\( *(?:[^\n(),]{1,200}, *){2}(?:'([^'\s]{4,})'|"([^"\s]{4,})")"#,
        is_chosen
    ),
    placed!(
        "token",
        ["client(", "sonar.login"],
        r#"Client\((?:[^\n(),]{1,200}, *)?["']([A-Za-z0-9]{32,})["']\)|sonar\.login[=:] ?(\w{32,})"#,
        is_generated
    ),
    // WildFly, OpenVPN and PgBouncer.
    placed!(
        "password",
        ["clear-text=", "<auth-user-pass>", "\" \"md5", "\" \"scram-"],
        concat!(
            r#"\bclear-text="([^"\n]{4,})"|<auth-user-pass>\s+\S+\s+([^\s<]\S{3,})"#,
            r#"|" "(md5[0-9a-f]{32}|SCRAM-SHA-256\$[\w$:+/=]{40,})""#,
        ),
        is_chosen
    ),
    // Neo4j, Subversion's login cache, and a login to Redis.
    placed!(
        "password",
        ["neo4j/", "password\nv ", "auth("],
        r#"NEO4J_AUTH[=:] ?["']?neo4j/([^\s"']{4,})|\bpassword\nV [0-9]+\n(.+)|[.:]auth\(["']([^\s"']{12,})["']\)"#,
        is_mixed
    ),
    // Consul, Nomad and Vault.
    placed!(
        "key",
        [
            "encrypt",
            "initial_management",
            "unseal key",
            "recovery key"
        ],
        concat!(
            r#"\b(?:encrypt|initial_management)"? *[:=] *"([\w+/-]{22,}=*)""#,
            r"|(?:Unseal|Recovery) Key [0-9]+: ([\w+/]{40,}=*)",
        ),
        is_generated
    ),
    // davfs2's `secrets`.
    placed!(
        "password",
        ["://"],
        r"(?m)^https?://\S+[ \t]+[\w.@-]+[ \t]+(\S{8,})\r?$",
        |value| words::is_random(value) && !value.contains('/')
    ),
    // Terraform's state and outputs.
    placed!(
        "secret",
        ["\"sensitive\": true"],
        concat!(
            r#""value": "((?:[^"\\\n]|\\.)+)",\s*"type": "string",\s*"sensitive": true"#,
            r#"|"sensitive": true,\s*(?:"type": "string",\s*)?"value": "((?:[^"\\\n]|\\.)+)""#,
        ),
        is_chosen
    ),
    placed!(
        "password",
        ["\"random_password\""],
        r#""type": "random_password"[^\]]*?"result": "((?:[^"\\\n]|\\.)+)""#,
        is_chosen
    ),
    placed!(
        "URL token",
        ["infura.io/", "alchemy.com/"],
        r"(?:infura\.io/(?:ws/)?v3|alchemy\.com/v2)/([\w-]{20,})",
        is_generated
    ),
    // A wallet's key in Hardhat's settings.
    placed!(
        "private key",
        ["accounts: ["],
        r#"accounts: \[\s*["'`](?:0x)?([0-9a-fA-F]{64})["'`]"#,
        is_generated
    ),
    // A generated password with a `/` that nobody escaped.
    placed!(
        "URL password",
        ["://"],
        r#"://[\w.-]+:([A-Za-z][^\s"'`\\@]*)@\w"#,
        |value| words::is_scrambled(value) && is_chosen(value)
    ),
    // .netrc
    placed!(
        "password",
        ["machine ", "login "],
        concat!(
            r"(?m)(?:(?:\bmachine +\S+|^default)\s+login +\S+|^machine +\S+)",
            r#"\s+password +"?([^\s{"]\S{2,}[^\s"'])"#,
        ),
        is_chosen
    ),
    // .pgpass
    placed!(
        "password",
        [":543", ":6432:", ":*:"],
        r"(?m)^[\w.*-]+:(?:543[0-9]|6432|\*):[\w*-]+:[\w.@*-]+:(\S{4,})\r?$",
        is_chosen
    ),
    // .htpasswd and /etc/shadow
    placed!(
        "password",
        [":$apr1$", ":$2", ":$5$", ":$6$", ":$y$"],
        r"\w:(\$(?:apr1|2[aby]|[56y])\$[\w./$=]{20,})",
        is_generated
    ),
    // Bundler's login for a host.
    placed!(
        "password",
        ["bundle_"],
        r#"\bBUNDLE_[A-Z0-9_]+__[A-Z]+(?:: |=)["']?[\w.@-]+:([^\s"'/]{4,})"#,
        is_chosen
    ),
    placed!(
        "bearer token",
        ["bearer "],
        r"\b(?i:bearer) +([\w.~+/|-]{7,}[\w+/]=*)",
        is_generated
    ),
    placed!(
        "authorization header",
        ["authorization"],
        r#"(?i:authorization["']?\]?[ :=,>]+["']?(?:basic|token|bot|api-?key|ssws)) +([\w.+/-]{8,}=*)"#,
        |value| words::looks_generated(value) || value.ends_with('=')
    ),
    placed!(
        "cookie",
        ["sess", "sid="],
        r#"(?:Cookie|cookie)"?: [^\n]{0,400}?(?i:sess\w*|\bsid)=([\w%.+/:-]{16,}=*)"#,
        is_generated
    ),
    // The private numbers of a JSON Web Key, and of .NET's XML keys.
    placed!(
        "private key",
        ["\"kty\"", "<rsakeyvalue>"],
        r#""(?:d|p|q|dp|dq|qi|k)": ?"([\w-]{22,})"|<(?:D|P|Q|DP|DQ|InverseQ)>([\w+/=]{40,})<"#,
        is_generated
    ),
    // PuTTY's key file.
    placed!(
        "private key",
        ["private-lines:"],
        r"Private-Lines: [0-9]+\s+([\w+/=\s]{20,}?)\s+Private-MAC",
        is_generated
    ),
    // A PEM key in a URL or a form.
    placed!(
        "private key",
        ["private%20key", "private+key"],
        r"(-----BEGIN(?:\+|%20)[A-Z0-9+%]{0,40}PRIVATE(?:\+|%20)KEY-----[\w%+-]{60,})",
        is_generated
    ),
    // OpenLDAP's tools.
    placed!(
        "password",
        ["ldap"],
        concat!(
            r"\bldap(?:search|add|modify|delete|passwd|whoami|compare|modrdn)",
            r"(?:[^\n|]|\\\r?\n){0,300}? -w ?",
            r#"(?:'([^'\n]{4,})'|"([^"\n]{4,})"|([^\s"'`]{4,}))"#,
        ),
        is_chosen
    ),
    // SNMP's community, and the token of Caddy's DNS provider.
    placed!(
        "secret",
        ["community", "dns "],
        concat!(
            r"(?m)^[ \t]*(?:(?:r[ow]community6?|snmp-server community)[ \t]+(\S{6,})",
            r"|(?:acme_)?dns \w+ ([\w-]{32,})\r?$)",
        ),
        |value| is_chosen(value) && !words::is_listed("public private", value)
    ),
    // A login as `user:password`: for `chpasswd`, in cloud-init, and in coturn.
    placed!(
        "password",
        ["chpasswd", "user="],
        concat!(
            r#"(?m)\becho ["']?[\w.-]+:([^\s"']{4,})["']? *\| *(?:sudo )?chpasswd"#,
            r"|\bchpasswd:\s+(?:expire: \w+\s+)?list: \|\s+[\w.-]+:(\S{4,})",
            r"|^user=[\w.-]+:(\S{6,})\r?$",
        ),
        is_mixed
    ),
    // A conda channel's token, and Snyk's login file.
    placed!(
        "token",
        ["conda", "\"api\":"],
        r#"conda[\w.-]*/t/([\w-]{32,})/|"api": ?"([0-9a-f]{8}-[0-9a-f-]{27})""#,
        is_generated
    ),
];

fn is_chosen(value: &str) -> bool {
    !words::is_placeholder(value)
}

fn is_mixed(value: &str) -> bool {
    words::is_mixed(value) && is_chosen(value)
}

/// As in `http://host:8080?mail=me@example.com`, and in a list of addresses.
fn is_port_and_more(value: &str) -> bool {
    let rest = value.trim_start_matches(char::is_numeric);
    value.len() - rest.len() >= 2 && rest.starts_with(['?', ',', '#', ';'])
}

fn is_generated(value: &str) -> bool {
    words::looks_generated(value) && !words::is_placeholder(value)
}
