//! What is particular to PostgreSQL.

use crate::{
    inbox,
    servers::{Folder, POSTGRES, Server},
    stores::*,
    support::*,
};

fn empty_schema(name: &str) -> Place {
    POSTGRES.sql(&format!("CREATE SCHEMA {name}")).unwrap();
    Place::at(format!(
        "{}?options=-c%20search_path%3D{name}",
        POSTGRES.url()
    ))
}

#[test]
fn outage_gives_503_and_loses_nothing() {
    survives_an_outage(Server::postgres());
}

#[test]
fn schema_is_created_once_by_racing_processes() {
    for round in 0..3 {
        schema_survives_a_race(&empty_schema(&format!("race_{round}")));
    }
}

#[test]
fn expired_ids_are_purged() {
    finish_many(&empty_schema("purge"));
    let count = POSTGRES
        .sql("SELECT count(*) FROM purge.hookseal_events")
        .unwrap();
    assert!((500..800).contains(&count[0].parse().unwrap()));
}

#[test]
fn commits_are_synchronous_whatever_the_setting() {
    ping("a").to_inbox(&Place::postgres().inbox());
    let nothing = ["'{}'"; 9].join(",");
    let sql = format!(
        "BEGIN; SET synchronous_commit = off; SELECT 1 FROM hookseal_execute({nothing}); SHOW synchronous_commit"
    );
    assert_eq!(POSTGRES.sql(&sql).unwrap(), ["on"]);
}

#[test]
fn newer_format_is_refused() {
    let place = empty_schema("newer");
    ping("a").to_inbox(&place.inbox());
    POSTGRES
        .sql("UPDATE newer.hookseal_format SET version = 2")
        .unwrap();
    assert_eq!(refusal(&place.inbox()), "store_newer_format");
}

#[test]
#[ignore = "needs PgBouncer; run make test-pooler"]
fn works_through_a_transaction_pooler() {
    let pooler = Server::pgbouncer(&POSTGRES);
    let place = || Place::at(pooler.url() + "?pgbouncer=true");
    inbox::concurrent_copies_are_stored_and_run_once(&place());
    inbox::workers_share_a_backlog_that_another_process_stored(&place());
}

#[test]
fn sslmode_means_what_it_does_in_libpq() {
    let (ours, other) = (POSTGRES.file("ca.pem"), Folder::with_certificates());
    let other = other.path.join("ca.pem").display().to_string();
    for (index, (host, query, encrypted)) in [
        ("127.0.0.1", "sslmode=disable".into(), Some("f")),
        ("127.0.0.1", String::new(), Some("t")),
        (
            "127.0.0.1",
            "sslmode=require&channel_binding=require".into(),
            Some("t"),
        ),
        (
            "127.0.0.1",
            format!("sslmode=require&sslrootcert={other}"),
            None,
        ),
        (
            "127.0.0.1",
            format!("sslmode=verify-ca&sslrootcert={ours}"),
            Some("t"),
        ),
        (
            "127.0.0.1",
            format!("sslmode=verify-full&sslrootcert={ours}"),
            None,
        ),
        (
            "localhost",
            format!("sslmode=verify-full&sslrootcert={ours}"),
            Some("t"),
        ),
        ("localhost", "sslmode=verify-full".into(), None),
    ]
    .into_iter()
    .enumerate()
    {
        let url = POSTGRES.url().replace("127.0.0.1", host);
        let inbox = Place::at(format!("{url}?application_name=tls{index}&{query}")).inbox();
        assert_eq!(
            ping("a").to_inbox(&inbox),
            encrypted.map_or(503, |_| 200),
            "{query}"
        );
        let ssl = format!(
            "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'tls{index}'"
        );
        assert_eq!(
            POSTGRES.sql(&ssl).unwrap(),
            Vec::from_iter(encrypted),
            "{query}"
        );
    }
}

#[test]
fn wrong_password_is_never_shown() {
    let place = Place::at(POSTGRES.url().replace("-pw@", "@wrong/?#@"));
    assert_eq!(refusal(&place.inbox()), "store_unavailable");
}

#[test]
fn blocking_calls_work_inside_a_runtime() {
    let place = Place::postgres();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { assert_eq!(ping("a").to_inbox(&place.inbox()), 200) });
}
