//! Passwords and TLS.

use super::SERVERS;
use crate::support::deployment::{PASSWORD, variable};
use crate::support::{Cli, Fate, Proxy, assert_says};

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn a_password_is_taken_from_the_usual_places_and_never_shown() {
    for (on, name) in SERVERS.into_iter().zip(["PGPASSWORD", "MYSQL_PWD"]) {
        let cli = Cli::on(on, "");
        let with = |password: &str| cli.1.location.replace(&format!(":{PASSWORD}"), password);
        let attach = cli.1.attach("o").replace(PASSWORD, "hunter2");
        for (args, says) in [
            (&["--lake", &with(":hunter2"), "info"][..], "check the user"),
            (&["backup", &with(":hunter2")], "check the user"),
            (&["--lake", &format!(" {}", with(":hunter2")), "info"], "check the user"),
            (&["--lake", &format!("jdbc:{}", with(":hunter2")), "info"], "no known kind"),
            (&["--lake", &format!("x{}", with(":hunter2")), "info"], "not supported"),
            (&["backup", "host=db password=hunter2"], "no known kind"),
            (&["sql", &attach], "check the user"),
            (&["sql", &attach.replace("AS o", "AS o o")], "syntax error"),
            (&["sql", &attach.replace("' AS", " AS")], "not shown"),
            (&["sql", &attach.replace("port=", "prot=")], "unknown setting prot"),
        ] {
            let error = cli.fails(1, args);
            assert!(error.contains(says) && !error.contains("hunter2"), "{error}");
        }
        assert!(!cli.fails(2, &["info", &with(":hunter2")]).contains("hunter2"));
        assert!(!cli.ok(&["info"]).out.contains(PASSWORD));
        assert!(!cli.1.in_catalog("SELECT * FROM ducklake_metadata").concat().contains(PASSWORD));
        assert_eq!(
            Cli::finish(cli.command(&["--lake", &with(""), "info"]).env(name, PASSWORD)).code,
            0
        );
        if on == "postgres" {
            cli.write(
                "pgpass",
                format!("*:*:other:lake:wrong\n127.0.0.1:*:lakes:lake:{PASSWORD}\n"),
            );
            cli.ok(&["--lake", &(with("") + "&passfile=pgpass"), "info"]);
        }
        let elsewhere = cli.1.location.replace("/lakes?", "/nowhere?") + "x";
        assert_says(cli.fails(1, &["--lake", &elsewhere, "info"]), &["CREATE DATABASE"]);
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn tls_is_used_by_default_and_checked_on_request() {
    let names = [
        ("&sslmode", "sslrootcert", ["require", "verify-ca", "verify-full"]),
        ("?ssl_mode", "ssl_ca", ["required", "verify_ca", "verify_identity"]),
    ];
    for (on, (mode, authority, [any, signed, named])) in SERVERS.into_iter().zip(names) {
        let cli = Cli::on(on, "");
        let proxy = Proxy::to(&cli.1.location);
        proxy.set_rule(|text| if text.contains("ducklake_") { Fate::Cut } else { Fate::Pass });
        cli.ok(&["--lake", &proxy.url, "info"]);
        cli.ok(&["--lake", &format!("{}{mode}={any}", proxy.url), "info"]);
        for (host, wanted, trusted, passes) in [
            ("localhost", named, "ca", true),
            ("127.0.0.1", signed, "ca", on == "postgres"),
            ("127.0.0.1", named, "ca", false),
            ("localhost", signed, "other", false),
        ] {
            let (start, folder) =
                (proxy.url.replace("127.0.0.1", host), variable("LAKE_TEST_CERTIFICATES"));
            let run = cli.run(&[
                "--lake",
                &format!("{start}{mode}={wanted}&{authority}={folder}/{trusted}.crt"),
                "info",
            ]);
            assert_eq!(
                (run.code == 0, run.err.contains("certificate")),
                (passes, !passes),
                "{on} {host} {wanted}: {}",
                run.err
            );
        }
    }
}
