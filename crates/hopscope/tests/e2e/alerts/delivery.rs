//! Retries, storms and Slack.

use reqwest::Method;

use super::receiver::{HANG, Receiver, secret};
use super::*;

#[test]
fn a_retry_survives_a_crash_with_its_id_and_the_failure_is_visible() {
    let sink = Receiver::answering(307);
    let config = "[[alerts.sinks]]\nname = 'ops'\nurl_env = 'OPS_URL'\nsecret_env = 'OPS_SECRET'";
    let config = format!("server.public_url = 'https://hopscope.example'\n{config}");
    let mut server = Server::with_environment(&config, &[("OPS_URL", &sink.url), ("OPS_SECRET", &secret())]);
    server.send(&looping("researcher", 6));
    let health =
        wait_for("a failure", || Some(server.get("/api/sinks")["sinks"][0].take()).filter(|it| it["healthy"] == false));
    assert_eq!((&health["pending"], &health["last_error"]), (&json!(1), &json!("it answered 307 Temporary Redirect")));
    assert!(server.cli(&["alerts", "sinks"]).contains("failing"));

    server.kill();
    sink.answer(204);
    server.launch();
    wait_until("the delivery", || server.get("/api/sinks")["sinks"][0]["delivered"] == 1);
    let deliveries = sink.deliveries();
    let (first, last) = (&deliveries[0], &deliveries[deliveries.len() - 1]);
    assert!(deliveries.len() > 1 && last.is_signed());
    assert_eq!((first.header("webhook-id"), &first.body), (last.header("webhook-id"), &last.body));
}

#[test]
fn dead_sinks_delay_no_other_and_keep_their_secrets() {
    let [hanging, gone, closed, good] = [HANG, 410, 200, 200].map(Receiver::answering);
    let sinks =
        [hanging.as_webhook("hanging"), gone.as_webhook("gone"), closed.as_webhook("closed"), good.as_webhook("good")];
    drop(closed);
    let mut server = Server::with_config(&sinks.concat());
    for (count, agent) in (1..).zip(["planner", "writer"]) {
        server.send(&looping(agent, 6));
        good.wait_for_groups(count);
    }
    let sinks = wait_for("the failures", || {
        Some(server.get("/api/sinks")["sinks"].take()).filter(|it| it[1]["dropped"] == 2 && it[2]["healthy"] == false)
    });
    assert_eq!((&sinks[0]["pending"], &sinks[1]["disabled"], gone.deliveries().len()), (&json!(2), &json!(true), 1));
    server.stop();
    let said = format!("{sinks}{}", server.log());
    assert!(said.contains("cannot deliver") && !said.contains("hunter2") && !said.contains("whsec_"), "{said}");
}

#[test]
fn a_storm_is_a_few_messages_with_counts_and_its_end_is_announced() {
    let sink = Receiver::answering(200);
    let server = Server::with_config(&format!("{}calm_after = '3s'", sink.as_webhook("ops")));
    for _ in 0..20 {
        server.send(&(0..50).flat_map(|_| looping("researcher", 5)).collect::<Vec<_>>());
    }
    let groups = wait_for("the calm", || {
        let groups = sink.groups().as_array().unwrap().clone();
        let raised =
            groups.iter().filter(|group| group["status"] == "raised").map(|group| group["count"].as_u64().unwrap());
        (raised.sum::<u64>() == 1000 && groups.last()?["status"] == "calmed").then_some(groups)
    });
    assert!(groups.len() <= 20 && sink.deliveries().iter().all(|it| it.body.len() < 20_000), "{}", groups.len());
    assert_eq!(server.get("/api/alerts")["total"], 1000);
}

#[test]
fn trace_text_is_neither_markup_nor_a_mention_in_slack() {
    let sink = Receiver::answering(200);
    let server = Server::with_config(&format!("[[alerts.sinks]]\nname = 'chat'\nkind = 'slack'\nurl = '{}'", sink.url));
    server.send(&looping("<!channel> *now*", 6));
    let mut message = sink.delivery(0).json();
    let text = message["blocks"][0]["text"].take();
    assert_eq!(text["type"], "plain_text");
    assert!(text["text"].as_str().unwrap().contains("&lt;!channel&gt; *now*"), "{text}");
    let rest = message.to_string();
    assert!(!rest.contains("channel") && rest.contains(&format!("<{}/runs/", server.url)), "{rest}");
}

#[test]
fn an_erased_run_leaves_the_list_and_the_outbox() {
    let sink = Receiver::answering(500);
    let server = Server::with_config(&sink.as_webhook("ops"));
    let spans = looping("researcher", 6);
    server.send(&spans);
    sink.delivery(0);
    success(server.request(Method::DELETE, &format!("/api/runs/{}", spans[0].trace_id)));
    assert_eq!(server.get("/api/alerts")["total"], 0);
    assert_eq!(server.get("/api/sinks")["sinks"][0]["pending"], 0);
    assert_eq!(server.get(&format!("/api/runs/{}/brake", spans[0].trace_id))["stop"], false);
}
