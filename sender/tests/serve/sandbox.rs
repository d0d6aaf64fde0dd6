//! Daval's sandbox: which changes fire which events, and what those carry.

use serde_json::{Value, json};

use crate::support::{Receiver, Sender, keys, milliseconds};

pub(crate) const QUOTATION: &str = "/api/sandbox/quotations/quotation-1";

pub(crate) struct Sandbox {
    pub(crate) sender: Sender,
    pub(crate) receiver: Receiver,
}

impl Sandbox {
    pub(crate) async fn start() -> Self {
        let (sender, receiver) = (Sender::daval().await, Receiver::answering(200).await);
        sender.register(&receiver.url).await;
        Self { sender, receiver }
    }

    /// The envelopes delivered since the last call, sorted by type.
    async fn fired(&self) -> Vec<Value> {
        self.sender.settle().await;
        let mut events: Vec<_> = self.receiver.take().iter().map(|it| it.json()).collect();
        events.sort_by_key(|event| event["type"].to_string());
        events
    }

    async fn only(&self, event_type: &str) -> Value {
        let [mut event] = self.fired().await.try_into().unwrap();
        assert_eq!(event["type"], event_type);
        event["data"].take()
    }

    async fn add(&self, table: &str, row: Value) -> Value {
        self.sender
            .post(&format!("/api/sandbox/{table}"), row)
            .await
            .expect(201)
    }
}

#[tokio::test]
async fn new_quotation_fires_only_created_with_the_documented_fields() {
    let sandbox = Sandbox::start().await;
    let items = sandbox.sender.get(QUOTATION).await["items"].take();
    assert_eq!(
        keys(&items[0]),
        "name priceType quantity sku subtotal unitPrice"
    );
    for (code, source, status) in [
        ("COT-000124", "web", "draft"),
        ("COT-000125", "whatsapp", "approved"),
    ] {
        let row = json!({ "source": source, "status": status, "total": 72000, "routeDate": "2026-10-08", "items": items });
        let row = sandbox.add("quotations", row).await;
        milliseconds(&row["createdAt"]);
        let expected = json!({
            "id": row["id"], "code": code, "status": status, "source": source, "total": 72000,
            "notes": null, "routeDate": "2026-10-08",
            "clientId": "client-1", "clientName": "Ferretería El Tornillo",
            "company": { "id": "company-1", "name": "Ferretería El Tornillo S.A.S." },
            "branch": { "id": "branch-1", "name": "Sede Norte" },
            "advisor": { "id": "user-1", "name": "Carlos Asesor" },
            "siigo": { "quotationId": null, "url": null },
            "createdAt": row["createdAt"], "updatedAt": row["createdAt"], "items": items,
        });
        assert_eq!(
            sandbox.only("quotation.created").await,
            json!({ "quotation": expected })
        );
    }
}

#[tokio::test]
async fn every_status_change_fires_and_approval_and_rejection_fire_twice() {
    let (sandbox, mut previous) = (Sandbox::start().await, "pending");
    for status in [
        "draft",
        "sent",
        "pending",
        "approved",
        "rejected",
        "synced",
        "sent_to_siigo",
    ] {
        let quotation = sandbox
            .sender
            .patch(QUOTATION, json!({ "status": status }))
            .await;
        let events = sandbox.fired().await;
        let mut expected = vec![json!("quotation.status_changed")];
        if matches!(status, "approved" | "rejected") {
            expected.insert(0, json!(format!("quotation.{status}")));
            assert_ne!(events[0]["id"], events[1]["id"]);
        }
        assert_eq!(
            events
                .iter()
                .map(|it| it["type"].clone())
                .collect::<Vec<_>>(),
            expected
        );
        for event in events {
            assert_eq!(keys(&event), "apiVersion createdAt data id type");
            assert_eq!(event["apiVersion"], "2026-10-05");
            assert_eq!(
                event["data"],
                json!({ "status": status, "previousStatus": previous, "quotation": quotation })
            );
        }
        sandbox
            .sender
            .patch(QUOTATION, json!({ "status": status, "notes": status }))
            .await;
        assert!(sandbox.fired().await.is_empty());
        previous = status;
    }
}

#[tokio::test]
async fn sending_to_siigo_syncs_the_quotation_and_fills_its_number_and_link() {
    let sandbox = Sandbox::start().await;
    sandbox
        .sender
        .post(&format!("{QUOTATION}/siigo"), json!({}))
        .await
        .expect(200);
    let data = sandbox.only("quotation.status_changed").await;
    assert_eq!(data["status"], "synced");
    let siigo = &data["quotation"]["siigo"];
    assert!(siigo["quotationId"].is_string() && siigo["url"].is_string());
}

#[tokio::test]
async fn comment_carries_its_author_and_obeys_the_quotations_source() {
    let sandbox = Sandbox::start().await;
    let only_web = json!({ "sources": ["web"] });
    sandbox
        .sender
        .register_with(&sandbox.receiver.url, only_web)
        .await;
    let text = "Pedido \"confirmado\"'); --";
    let row = sandbox
        .add(
            "comments",
            json!({ "quotationId": "quotation-1", "text": text }),
        )
        .await;
    let author = json!({ "id": "user-1", "name": "Carlos Asesor", "role": "advisor" });
    milliseconds(&row["createdAt"]);
    let comment =
        json!({ "id": row["id"], "text": text, "createdAt": row["createdAt"], "author": author });
    let expected = json!({ "comment": comment, "quotation": sandbox.sender.get(QUOTATION).await });
    assert_eq!(sandbox.only("quotation.comment_added").await, expected);
}

#[tokio::test]
async fn new_client_fires_created_with_no_changes() {
    let sandbox = Sandbox::start().await;
    let phones = json!([{ "phone": "+573001234567", "label": "Dueño" }]);
    let row = sandbox
        .add(
            "clients",
            json!({ "name": "Ana", "nit": "9-7", "phones": phones }),
        )
        .await;
    let client = json!({
        "id": row["id"], "name": "Ana", "email": null, "nit": "9-7", "active": true, "phones": phones,
        "company": { "id": "company-1", "name": "Ferretería El Tornillo S.A.S." },
        "branch": { "id": "branch-1", "name": "Sede Norte" },
        "priceList": { "id": "price-list-1", "name": "Lista Mayorista" },
    });
    assert_eq!(
        sandbox.only("client.created").await,
        json!({ "changes": [], "client": client })
    );
}

#[tokio::test]
async fn each_watched_field_fires_updated_and_is_named_in_changes() {
    let sandbox = Sandbox::start().await;
    let client = json!({
        "name": "B", "email": "b@example.com", "active": false, "companyId": "company-2",
        "branchId": "branch-2", "priceListId": null, "phones": [],
    });
    let branch = json!({
        "name": "B", "address": null, "city": "Cali", "routeId": "route-2", "advisorId": "user-2", "active": false,
    });
    let route = json!({
        "name": "B", "operationDays": [0], "frequency": "biweekly", "anchorDate": "2026-10-05",
        "cutoffDaysBefore": 2, "cutoffTime": "09:30", "active": false,
    });
    for (table, entity, fields) in [
        ("clients", "client", client),
        ("branches", "branch", branch),
        ("routes", "route", route),
    ] {
        let path = format!("/api/sandbox/{table}/{entity}-1");
        for (field, value) in fields.as_object().unwrap() {
            let row = sandbox.sender.patch(&path, json!({ field: value })).await;
            let expected = json!({ "changes": [field.trim_end_matches("Id")], entity: row });
            assert_eq!(sandbox.only(&format!("{entity}.updated")).await, expected);
        }
        sandbox.sender.patch(&path, fields).await;
        assert!(sandbox.fired().await.is_empty(), "nothing changed");
    }
}

#[tokio::test]
async fn nit_new_branches_new_routes_and_deletions_fire_nothing() {
    let sandbox = Sandbox::start().await;
    sandbox
        .sender
        .patch("/api/sandbox/clients/client-1", json!({ "nit": "1" }))
        .await;
    sandbox.add("branches", json!({ "name": "Sede Sur" })).await;
    sandbox.add("routes", json!({ "name": "Ruta Este" })).await;
    for row in [
        "quotations/quotation-1",
        "clients/client-1",
        "branches/branch-1",
        "routes/route-2",
    ] {
        sandbox
            .sender
            .send("DELETE", &format!("/api/sandbox/{row}"), "")
            .await
            .expect(204);
    }
    assert!(sandbox.fired().await.is_empty());
    assert_eq!(
        sandbox.sender.items("/api/sandbox/routes").await[0]["name"],
        "Ruta Este"
    );
}

#[tokio::test]
async fn branch_has_its_schedule_in_words_and_route_lists_its_active_branches() {
    let sandbox = Sandbox::start().await;
    let label = "Lunes y Jueves · cierra 1 día antes a las 16:00";
    sandbox
        .sender
        .patch("/api/sandbox/branches/branch-2", json!({ "active": false }))
        .await;
    let branch = sandbox.only("branch.updated").await["branch"].take();
    assert_eq!(
        keys(&branch),
        "active address advisor city company id name route"
    );
    assert_eq!(
        branch["route"],
        json!({ "id": "route-1", "name": "Ruta Norte", "schedule": label })
    );

    sandbox
        .sender
        .patch("/api/sandbox/routes/route-1", json!({ "name": "Norte" }))
        .await;
    let schedule = json!({
        "operationDays": [1, 4], "frequency": "weekly", "anchorDate": null,
        "cutoffDaysBefore": 1, "cutoffTime": "16:00", "label": label,
    });
    let route = json!({ "id": "route-1", "name": "Norte", "active": true, "schedule": schedule, "branchIds": ["branch-1"] });
    assert_eq!(sandbox.only("route.updated").await["route"], route);
}

#[tokio::test]
async fn bad_rows_are_refused_by_field_and_fire_nothing() {
    let sandbox = Sandbox::start().await;
    for (table, row, field) in [
        ("quotations", json!({ "status": "lost" }), "status"),
        ("quotations", json!({ "source": "fax" }), "source"),
        ("quotations", json!({ "total": "1" }), "total"),
        (
            "quotations",
            json!({ "routeDate": "2026-02-30" }),
            "routeDate",
        ),
        ("quotations", json!({ "clientId": "nobody" }), "clientId"),
        ("quotations", json!({ "items": {} }), "items"),
        ("quotations", json!({ "id) --": 1 }), "id) --"),
        ("comments", json!({ "text": "Hola" }), "quotationId"),
        ("clients", json!({}), "name"),
        (
            "routes",
            json!({ "name": "A", "operationDays": [7] }),
            "operationDays",
        ),
        (
            "routes",
            json!({ "name": "A", "operationDays": [11] }),
            "operationDays",
        ),
        (
            "routes",
            json!({ "name": "A", "operationDays": [[1]] }),
            "operationDays",
        ),
        (
            "routes",
            json!({ "name": "A", "cutoffTime": "4pm" }),
            "cutoffTime",
        ),
        (
            "routes",
            json!({ "name": "A", "cutoffDaysBefore": 0.5 }),
            "cutoffDaysBefore",
        ),
    ] {
        sandbox
            .sender
            .post(&format!("/api/sandbox/{table}"), row)
            .await
            .expect_invalid(field);
    }
    let in_use = sandbox
        .sender
        .send("DELETE", "/api/sandbox/clients/client-1", "")
        .await;
    assert_eq!(in_use.expect(409)["code"], "in_use");
    sandbox
        .sender
        .send(
            "PATCH",
            "/api/sandbox/clients/nobody",
            json!({ "name": "A" }),
        )
        .await
        .expect(404);
    assert!(sandbox.fired().await.is_empty());
}
