use hookseal::events::{DavalEvent, ProbaraEvent};
use hookseal::samples::{catalogue, envelope};
use serde_json::{from_value, json, to_value};

#[test]
fn every_daval_sample_is_typed_and_survives_a_round_trip() {
    let kinds = catalogue("daval").unwrap();
    assert_eq!(kinds.len(), 10);
    for kind in kinds {
        let body = envelope("daval", kind.name).unwrap();
        let event: DavalEvent = from_value(body.clone()).unwrap();
        assert!(!matches!(event, DavalEvent::Unknown(_)), "{}", kind.name);
        assert_eq!(to_value(event).unwrap(), body);
    }
}

#[test]
fn every_probara_sample_is_typed_and_survives_a_round_trip() {
    let kinds = catalogue("probara").unwrap();
    assert_eq!(kinds.len(), 32);
    for kind in kinds {
        let body = envelope("probara", kind.name).unwrap();
        assert_eq!(body["data"].is_null(), kind.name.ends_with(".deleted"));
        assert!(
            kind.name
                .starts_with(body["entity"]["type"].as_str().unwrap())
        );
        let event: ProbaraEvent = from_value(body.clone()).unwrap();
        assert!(!matches!(event, ProbaraEvent::Unknown(_)), "{}", kind.name);
        assert_eq!(to_value(event).unwrap(), body);
    }
}

#[test]
fn unknown_fields_pass_through() {
    let mut body = envelope("daval", "quotation.rejected").unwrap();
    body["data"]["quotation"]["discount"] = json!({"percent": 5});
    let event: DavalEvent = from_value(body.clone()).unwrap();
    assert_eq!(to_value(&event).unwrap(), body);
    let DavalEvent::QuotationRejected(rejected) = event else {
        panic!("another type")
    };
    assert_eq!(rejected.data.status, "rejected");
    assert_eq!(rejected.data.quotation.extra["discount"]["percent"], 5);
}

#[test]
fn unknown_types_pass_through() {
    let body = json!({"type": "invoice.issued", "anything": [1]});
    assert_eq!(
        from_value::<DavalEvent>(body.clone()).unwrap(),
        DavalEvent::Unknown(body)
    );
}

#[test]
fn a_known_type_of_the_wrong_shape_is_an_error() {
    let mut body = envelope("daval", "ping").unwrap();
    body["data"] = json!({});
    assert!(
        from_value::<DavalEvent>(body)
            .unwrap_err()
            .to_string()
            .contains("message")
    );
    assert!(from_value::<DavalEvent>(json!([])).is_err());
}

#[test]
fn what_the_services_may_leave_out_is_optional() {
    let mut body = envelope("daval", "client.created").unwrap();
    body["data"].as_object_mut().unwrap().remove("changes");
    assert!(matches!(from_value(body), Ok(DavalEvent::ClientCreated(_))));

    let mut body = envelope("probara", "test_case.updated").unwrap();
    body["data"] = json!(null);
    body["actor"] = json!({"type": "system", "ulid": null, "name": null});
    let Ok(ProbaraEvent::TestCaseUpdated(updated)) = from_value(body) else {
        panic!("refused")
    };
    assert_eq!(updated.changes.unwrap()["title"].from, "Pay with a card");
}
