//! What a sink is sent: groups of alike alerts, with counts and a few of each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hopscope_model::{ProjectName, Text, Timestamp};
use serde_json::{Value, json};

use super::{News, Notice};
use crate::alerts::alert::Alert;
use crate::wording::{counted, name_of, printable};

/// Standard Webhooks advises bodies under 20 kB. Slack has refused blocks of 13,000 characters.
const WEBHOOK_BYTES: usize = 18_000;
const SLACK_BYTES: usize = 10_000;
const MAX_GROUPS: usize = 10;
const MAX_EXAMPLES: usize = 10;
const NAME_CHARS: usize = 100;
const SENTENCE_CHARS: usize = 500;

pub struct Message<'a> {
    project: &'a ProjectName,
    public_url: &'a str,
    at: Timestamp,
    /// None is empty. Problems come before recoveries, and the gravest first.
    groups: Vec<Vec<&'a Notice>>,
}

impl<'a> Message<'a> {
    pub fn new(project: &'a ProjectName, public_url: &'a str, at: Timestamp, notices: &[&'a Notice]) -> Self {
        let mut groups: BTreeMap<String, Vec<&Notice>> = BTreeMap::new();
        notices.iter().for_each(|notice| groups.entry(notice.group()).or_default().push(notice));
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| (group[0].news != News::Raised, Reverse(group[0].alert.severity), group[0].at));
        Self { project, public_url, at, groups }
    }

    pub fn for_webhook(&self) -> String {
        let is_recovery = self.groups.iter().all(|group| group[0].news != News::Raised);
        let body = |groups: usize, examples: usize| {
            let shown: Vec<Value> =
                self.groups.iter().take(groups).map(|group| self.webhook_group(group, examples)).collect();
            json!({
                "type": if is_recovery { "alert.resolved" } else { "alert.raised" },
                "timestamp": self.at,
                "data": { "project": self.project, "count": self.count_from(0), "groups": shown, "omitted": self.count_from(groups) },
            })
        };
        fitted(WEBHOOK_BYTES, body)
    }

    fn webhook_group(&self, group: &[&Notice], examples: usize) -> Value {
        let Notice { news, alert, .. } = group[0];
        let short = |name: &Option<Text>| name.as_ref().map(|name| Text::shortened(name, NAME_CHARS));
        let example = |Notice { alert, .. }: &&Notice| {
            json!({
                "id": alert.id,
                "message": Text::shortened(&alert.message, SENTENCE_CHARS),
                "trace_id": alert.trace_id,
                "span_id": alert.span_id,
                "time": alert.time,
                "url": alert.link(self.public_url, self.project),
            })
        };
        json!({
            "status": match news { News::Raised => "raised", News::Resolved => "resolved", News::Calmed(_) => "calmed" },
            "kind": alert.kind,
            "severity": alert.severity,
            "rule": short(&alert.rule),
            "workflow": short(&alert.workflow),
            "agent": short(&alert.agent),
            "count": group.len(),
            "summary": headline(group),
            "alerts": group.iter().take(examples).map(example).collect::<Vec<_>>(),
        })
    }

    /// Trace text goes only into `plain_text`, where Slack reads no markup.
    pub fn for_slack(&self) -> String {
        let plain =
            |text: &str| json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } });
        let links = |text: String| json!({ "type": "context", "elements": [{ "type": "mrkdwn", "text": text }] });
        let body = |groups: usize, examples: usize| {
            let mut blocks = Vec::new();
            for group in self.groups.iter().take(groups) {
                let sentence = Text::shortened(&group[0].alert.message, SENTENCE_CHARS);
                // Slack counts 3,000 characters after escaping, and an escape is five at most.
                let text = Text::shortened(&format!("{}\n{}", headline(group), printable(&sentence)), 590);
                blocks.push(plain(&escaped(&text)));
                let each: Vec<String> =
                    group.iter().take(examples.min(5)).map(|it| self.slack_link(&it.alert)).collect();
                blocks.push(links(each.join("  ")));
            }
            if groups < self.groups.len() {
                blocks.push(links(format!("<{}/alerts|and {} more>", self.public_url, self.count_from(groups))));
            }
            // For notifications. Slack would make a link of an address here, so it has no trace text.
            let kind = self.groups.first().map(|group| title(group)).unwrap_or_default();
            let text = format!("{kind}: {} in project {}", counted(self.count_from(0), "alert"), self.project);
            json!({ "text": text, "blocks": blocks, "unfurl_links": false })
        };
        fitted(SLACK_BYTES, body)
    }

    fn slack_link(&self, alert: &Alert) -> String {
        let label = alert.trace_id.map_or("Open alerts".into(), |run| format!("Run {:.12}", run.to_string()));
        format!("<{}|{label}>", alert.link(self.public_url, self.project).replace('&', "&amp;"))
    }

    fn count_from(&self, group: usize) -> u64 {
        self.groups.iter().skip(group).map(|group| group.len() as u64).sum()
    }
}

/// The body with as many examples, and then as many groups, as fit.
fn fitted(bytes: usize, body: impl Fn(usize, usize) -> Value) -> String {
    let fewer_examples = (2..=MAX_EXAMPLES).rev().map(|examples| (MAX_GROUPS, examples));
    let sizes = fewer_examples.chain((2..=MAX_GROUPS).rev().map(|groups| (groups, 1)));
    let mut bodies = sizes.map(|(groups, examples)| body(groups, examples).to_string());
    bodies.find(|body| body.len() <= bytes).unwrap_or_else(|| body(1, 1).to_string())
}

/// Such as `[critical] loop`.
fn title(group: &[&Notice]) -> String {
    let Notice { news, alert, .. } = group[0];
    let label = if *news == News::Raised { name_of(alert.severity) } else { "recovered".into() };
    format!("[{label}] {}", name_of(alert.kind))
}

/// Such as `[critical] loop, agent researcher, workflow research (40 alerts)`.
fn headline(group: &[&Notice]) -> String {
    let Notice { news, alert, .. } = group[0];
    let mut words = title(group);
    for (what, name) in [("rule", &alert.rule), ("agent", &alert.agent), ("workflow", &alert.workflow)] {
        words.extend(name.as_ref().map(|name| format!(", {what} {}", printable(&Text::shortened(name, NAME_CHARS)))));
    }
    match news {
        News::Calmed(alerts) => format!("{words} (quiet again after {})", counted(*alerts, "alert")),
        _ if group.len() > 1 => format!("{words} ({})", counted(group.len() as u64, "alert")),
        _ => words,
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alerts::alert::{AlertKind, Severity};

    #[test]
    fn the_longest_names_and_many_groups_stay_within_the_limits_and_are_all_counted() {
        let notice = |index: usize| {
            let name = Some(Text::from(format!("{}{}", index % 100, "&\u{1}𝄞".repeat(2000))));
            let alert = Alert::new(AlertKind::Loop, "key".into(), Severity::Critical, "&".repeat(9000));
            Notice {
                news: News::Raised,
                at: Timestamp(0),
                alert: Alert { agent: name.clone(), workflow: name, ..alert },
            }
        };
        let notices: Vec<Notice> = (0..300).map(notice).collect();
        let (project, notices) = (ProjectName::default(), notices.iter().collect::<Vec<_>>());
        let message = Message::new(&project, "http://hopscope.example", Timestamp(0), &notices);

        assert!(message.for_webhook().len() <= WEBHOOK_BYTES && message.for_slack().len() <= SLACK_BYTES);
        let data = &serde_json::from_str::<Value>(&message.for_webhook()).unwrap()["data"];
        let shown: u64 = data["groups"].as_array().unwrap().iter().map(|group| group["count"].as_u64().unwrap()).sum();
        assert_eq!((data["count"].as_u64(), shown + data["omitted"].as_u64().unwrap()), (Some(300), 300));
        let slack: Value = serde_json::from_str(&message.for_slack()).unwrap();
        assert!(slack["blocks"][0]["text"]["text"].as_str().unwrap().chars().count() <= 3000);
    }
}
