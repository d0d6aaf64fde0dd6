//! Runs the bot as its own process.

#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use hookseal::{SignOptions, Signer};

struct Bot(Child);

impl Drop for Bot {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

fn post(address: &str, secret: &str, id: &str, news: &str) -> String {
    let quotation = format!(r#"{{"code":"COT-{id}","clientName":"Ferretería"}}"#);
    let body =
        format!(r#"{{"id":"{id}","type":"quotation.{news}","data":{{"quotation":{quotation}}}}}"#);
    let mut request = String::from("POST /webhooks/daval HTTP/1.0\r\n");
    let signer = Signer::new("daval", [secret]).unwrap();
    for (name, value) in signer.sign(&body, SignOptions::default()).unwrap() {
        request += &format!("{name}: {value}\r\n");
    }
    request += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response[9..12].into()
}

#[test]
fn each_decision_is_told_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_quotation-bot"));
    command
        .envs([("HOOKSEAL_SECRET", "whsec_bot"), ("PORT", "0")])
        .env_remove("HOOKSEAL_STORE");
    let mut bot = Bot(command
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap());
    let mut lines = BufReader::new(bot.0.stdout.take().unwrap()).lines();
    let mut line = || lines.next().unwrap().unwrap();
    let address = line().replace("listening on ", "");

    assert_eq!(post(&address, "whsec_other", "0", "approved"), "401");
    assert_eq!(post(&address, "whsec_bot", "1", "approved"), "200");
    assert_eq!(line(), "to Ferretería: your quotation COT-1 was approved");
    assert_eq!(post(&address, "whsec_bot", "1", "approved"), "200");
    assert_eq!(post(&address, "whsec_bot", "2", "rejected"), "200");
    assert_eq!(line(), "to Ferretería: your quotation COT-2 was rejected");
}
