use std::io::Write;
use std::net::TcpStream;

use axum::{Router, routing::post};
use hookseal::Scheme;
use serde_json::{Value, json};

use crate::support::{Listening, Ran, SECRET, Shell, host, verifying_key};

#[test]
fn send_delivers_a_sample_of_every_scheme_to_listen() {
    let shell = Shell::new();
    for scheme in Scheme::names() {
        let mut listen = shell.command(&format!("listen --scheme {scheme} --json --count 1"));
        let mut listening =
            Listening::start(listen.env("HOOKSEAL_SECRET", verifying_key(scheme, SECRET)));
        let kind = hookseal::samples::catalogue(scheme).unwrap()[0].name;
        let sent = shell.run(&format!(
            "send {}/a?b=c --scheme {scheme} --event {kind}",
            listening.url
        ));
        assert_eq!(sent.code, 0, "{sent:?}");
        assert_eq!(listening.record()["type"], kind);
        assert!(listening.child.wait().unwrap().success());
    }
}

#[test]
fn listen_tells_new_events_from_duplicates_and_rejections() {
    let shell = Shell::new();
    let mut listening =
        Listening::start(&mut shell.command("listen --scheme daval --json --count 4"));
    let send = format!("send {} --scheme daval --json", listening.url);
    shell.write("data.json", "\u{feff}{\"message\": \"mine\"}");
    for outcome in ["verified", "duplicate"] {
        assert_eq!(
            shell
                .run(&format!("{send} --event ping --id e1 --data @data.json"))
                .code,
            0
        );
        let record = listening.record();
        assert_eq!(
            (&record["outcome"], &record["id"]),
            (&json!(outcome), &json!("e1"))
        );
        assert!(
            record["body"]
                .as_str()
                .is_none_or(|body| body.contains("mine"))
        );
    }
    let stale = shell.run(&format!("{send} --event ping --timestamp 1000000000"));
    assert_eq!(
        (stale.code, &stale.json()["status"], &stale.json()["body"]),
        (1, &json!(401), &json!(""))
    );
    assert_eq!(listening.record()["cause"], "clock_skew");

    shell.write("large", vec![b' '; (4 << 20) + 1]);
    assert_eq!(
        shell.run(&format!("{send} --body large")).json()["status"],
        413
    );
    assert_eq!(listening.record()["code"], "body_too_large");
    assert_eq!(listening.child.wait().unwrap().code(), Some(1));
}

#[test]
fn listen_answers_a_handshake() {
    let shell = Shell::new();
    let mut listening = Listening::start(&mut shell.command("listen --scheme slack --json"));
    shell.write(
        "body",
        r#"{"type": "url_verification", "challenge": "abc"}"#,
    );
    let sent = shell.run(&format!(
        "send {} --scheme slack --body body --json",
        listening.url
    ));
    assert_eq!(sent.json()["body"], "abc");
    assert_eq!(listening.record()["outcome"], "handshake");
}

#[test]
fn listen_answers_metas_challenge_for_the_right_token_only() {
    let shell = Shell::new();
    let mut listen = shell.command("listen --scheme meta");
    listen.env("HOOKSEAL_VERIFY_TOKEN", "mine");
    let listening = Listening::start(&mut listen);
    for (token, status) in [("mine", "200"), ("other", "403")] {
        let mut socket = TcpStream::connect(&listening.url["http://".len()..]).unwrap();
        let query = format!("hub.mode=subscribe&hub.verify_token={token}&hub.challenge=42");
        write!(socket, "GET /?{query} HTTP/1.0\r\n\r\n").unwrap();
        let response = std::io::read_to_string(socket).unwrap();
        assert_eq!(
            (&response[9..12], response.ends_with("42")),
            (status, token == "mine")
        );
    }
}

#[test]
fn received_text_cannot_steer_the_terminal() {
    let shell = Shell::new();
    let body = "{\"id\": \"a\\u001b[2J\\nverified\", \"x\": \"\u{9b}2J\u{7f}\u{202e}\"}";
    shell.write("body", body);
    for flag in ["", "--json"] {
        let mut listen = shell.command(&format!("listen --scheme stripe --count 1 {flag}"));
        let mut listening = Listening::start(listen.env("CLICOLOR_FORCE", "1"));
        assert_eq!(
            shell
                .run(&format!(
                    "send {} --scheme stripe --body body",
                    listening.url
                ))
                .code,
            0
        );
        let printed = std::io::read_to_string(listening.stdout.take().unwrap()).unwrap();
        assert!(
            !printed.contains(['\u{9b}', '\u{7f}', '\u{202e}']),
            "{printed}"
        );
        assert!(
            !printed.contains("\u{1b}[2J") && !printed.contains("\nverified"),
            "{printed}"
        );
        match flag {
            "" => assert!(printed.contains(r"a\u001b[2J\u000averified"), "{printed}"),
            _ => assert_eq!(
                serde_json::from_str::<Value>(&printed).unwrap()["body"],
                body
            ),
        }
    }
}

#[test]
fn listen_stops_acknowledging_when_its_reader_has_gone() {
    let shell = Shell::new();
    let mut listening = Listening::start(&mut shell.command("listen --scheme daval"));
    listening.stdout = None;
    let sent = shell.run(&format!(
        "send {} --scheme daval --event ping --json",
        listening.url
    ));
    assert_eq!(sent.json()["status"], 503);
    assert!(listening.child.wait().unwrap().success());
}

#[test]
fn send_adds_your_headers_and_follows_no_redirect() {
    let echo = async |headers: http::HeaderMap| {
        format!(
            "{:?}",
            headers.get_all("content-type").iter().collect::<Vec<_>>()
        )
    };
    let moved = async || axum::response::Redirect::temporary("/echo");
    let origin = host(|_| {
        Router::new()
            .route("/echo", post(echo))
            .route("/moved", post(moved))
    });
    let send = |rest: &str| -> Ran { Shell::new().run(&format!("send --scheme daval {rest}")) };
    let echoed = send(&format!(
        "{origin}/echo --event ping -H Content-Type:text/plain --json"
    ));
    assert_eq!(echoed.json()["body"], r#"["text/plain"]"#);
    let redirected = send(&format!("{origin}/moved --event ping"));
    assert!(
        redirected.code == 1
            && redirected
                .stdout
                .contains("307 Temporary Redirect, to /echo")
    );

    send(&origin).assert_usage_error("--event TYPE");
    send(&format!("{origin} --event pong")).assert_usage_error("route.updated, ping");
    send("localhost:1/hook --event ping").assert_usage_error("whole URL");
    send(&format!("{origin} --event ping -H token")).assert_usage_error("Name: value");
}
