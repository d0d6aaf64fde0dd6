//! What is particular to Redis.

use crate::{
    servers::{Folder, PASSWORD, REDIS, Server},
    stores::*,
    support::*,
};

#[test]
fn outage_gives_503_and_loses_nothing() {
    survives_an_outage(Server::redis(&[]));
}

#[test]
fn inbox_refuses_a_server_that_would_lose_events() {
    let server = Server::redis(&[]);
    let (place, seen) = (Place::at(server.url()), Seen::default());
    for (policy, maxmemory, appendonly, save, safe) in [
        ("allkeys-lru", "0", "yes", "", false),
        ("volatile-lru", "1gb", "yes", "", false),
        ("volatile-lru", "0", "yes", "", true),
        ("noeviction", "1gb", "no", "", false),
        ("noeviction", "1gb", "no", "60 1", true),
    ] {
        for (name, value) in [
            ("maxmemory-policy", policy),
            ("maxmemory", maxmemory),
            ("appendonly", appendonly),
            ("save", save),
        ] {
            server
                .redis_command::<()>(&["CONFIG", "SET", name, value])
                .unwrap();
        }
        match safe {
            true => assert_eq!(ping("a").to_inbox(&place.inbox()), 200),
            false => assert_eq!(refusal(&place.inbox()), "store_not_durable"),
        }
        assert_eq!(
            ping("b").to_receiver(place.receiver().on("*", seen.ids()).unwrap()),
            200
        );
    }
}

#[test]
fn snapshots_alone_earn_one_warning() {
    let (server, request) = (Server::redis(&["--appendonly", "no"]), ping("a"));
    let inbox = Place::at(server.url()).inbox();
    let [first, second] = [(); 2].map(|()| inbox.handle(&request.body, &request.headers));
    assert_eq!(
        (first.status(), first.reports[0].code()),
        (200, "store_not_durable")
    );
    assert_eq!(
        first.reports[0].level(),
        hookseal::receiving::Level::Warning
    );
    assert!(second.reports.is_empty());
}

#[test]
fn server_that_hides_its_settings_is_trusted() {
    let server = Server::redis(&["--rename-command", "CONFIG", "", "--appendonly", "no"]);
    server
        .redis_command::<()>(&["ACL", "SETUSER", "default", "-info"])
        .unwrap();
    assert_eq!(ping("a").to_inbox(&Place::at(server.url()).inbox()), 200);
}

#[test]
fn full_server_refuses_new_events_and_is_still_drained() {
    let (server, seen) = (Server::redis(&[]), Seen::default());
    let inbox = Place::at(server.url()).inbox();
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    server
        .redis_command::<()>(&["CONFIG", "SET", "maxmemory", "1"])
        .unwrap();
    assert_eq!(refusal(&inbox), "store_full");
    let _workers = inbox.on("*", seen.ids()).unwrap().start().unwrap();
    wait_until_idle(&inbox);
    assert_eq!(seen.all(), ["a"]);
}

#[test]
fn stored_claim_holds_until_a_day_before_it_expires() {
    let place = Place::redis();
    let name = format!("hookseal:{{daval:{}}}:key:a", place.namespace);
    let (inbox, day_ms) = (place.inbox(), 86_400_000);
    // Whatever follows the token is ignored.
    for (lifetime_ms, status) in [(day_ms + 60_000, 503), (day_ms, 200)] {
        let set = ["SET", &name, "77 1", "PX", &lifetime_ms.to_string()];
        REDIS.redis_command::<()>(&set).unwrap();
        assert_eq!(ping("a").to_inbox(&inbox), status);
    }
}

#[test]
fn newer_format_is_refused() {
    let server = Server::redis(&[]);
    server
        .redis_command::<()>(&["SET", "hookseal:format", "2"])
        .unwrap();
    assert_eq!(
        refusal(&Place::at(server.url()).inbox()),
        "store_newer_format"
    );
}

#[test]
fn tls_checks_the_certificate_unless_told_not_to() {
    let (ours, other) = (REDIS.file("ca.pem"), Folder::with_certificates());
    let other = other.path.join("ca.pem").display().to_string();
    for (host, query, status) in [
        ("localhost", format!("ssl_ca_certs={ours}"), 200),
        ("127.0.0.1", format!("ssl_ca_certs={ours}"), 503),
        ("localhost", format!("ssl_ca_certs={other}"), 503),
        ("localhost", String::new(), 503),
        ("127.0.0.1", "ssl_cert_reqs=none".into(), 200),
    ] {
        let url = format!("rediss://:{PASSWORD}@{host}:{}/2?{query}", REDIS.tls_port);
        assert_eq!(
            ping("a").to_inbox(&Place::at(url).inbox()),
            status,
            "{host} {query}"
        );
    }
}

#[test]
fn password_works_as_pasted_and_is_never_shown() {
    let password = "hunter2@/?#: x";
    REDIS
        .redis_command::<()>(&[
            "ACL",
            "SETUSER",
            "odd",
            "on",
            &format!(">{password}"),
            "~hookseal:*",
            "+@all",
        ])
        .unwrap();
    let inbox =
        |password| Place::at(format!("redis://odd:{password}@127.0.0.1:{}", REDIS.port)).inbox();
    assert_eq!(ping("a").to_inbox(&inbox(password)), 200);
    assert_eq!(
        ping("a").to_inbox(&inbox("hunter2%40%2F%3F%23%3A%20x")),
        200
    );
    assert_eq!(refusal(&inbox("hunter2-wrong")), "store_unavailable");
}
