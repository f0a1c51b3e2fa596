//! `hopscope alerts` and `hopscope check --rules`.

use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::alert::{Alert, AlertState, Severity};
use super::api::alerts::{AcknowledgedAlerts, AlertList};
use super::api::backtest::{RuleCheck, RuleReport};
use super::api::silences::{NewSilence, SilenceList};
use super::api::status::{BudgetList, SinkList};
use super::silence::{AlertMatcher, Silence};
use super::spending::BudgetLevel;
use crate::cli::{
    BOLD, Client, DIM, PLAIN, RED, Remote, Table, YELLOW, count, counted, local_time, name_of, or_unknown, outln,
    paragraph, print_next_page, printable, segment, share,
};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// List, acknowledge and silence alerts; show budgets and sinks
    Alerts(Remote<AlertsOptions>),
}

#[derive(Args)]
pub struct AlertsOptions {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(Subcommand)]
enum Action {
    /// List alerts, the latest first (the default)
    List(ListOptions),
    /// Say that someone is dealing with alerts
    #[command(group = clap::ArgGroup::new("which").required(true).multiple(true).args(["id", "all", "kind", "workflow", "agent", "rule"]))]
    Ack {
        /// One alert
        #[arg(conflicts_with_all = ["all", "kind", "workflow", "agent", "rule"])]
        id: Option<String>,
        /// Every open alert
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        matcher: AlertMatcher,
    },
    /// Keep matching alerts from the sinks for a while
    Silence {
        /// How long, such as 30m, 2h or 7d
        duration: String,
        #[command(flatten)]
        matcher: AlertMatcher,
        /// Why, for whoever comes across it
        #[arg(long)]
        reason: Option<String>,
    },
    /// List the silences in force
    Silences,
    /// End a silence
    Unsilence { id: String },
    /// Show spending budgets, with what is spent and projected
    Budgets,
    /// Show whether each sink is getting its alerts
    Sinks,
}

#[derive(Args, Default, PartialEq)]
struct ListOptions {
    #[command(flatten)]
    matcher: AlertMatcher,
    /// Only alerts in this state
    #[arg(long, value_enum)]
    state: Option<AlertState>,
    /// Only alerts of this severity
    #[arg(long, value_enum)]
    severity: Option<Severity>,
    /// How many, up to 1,000; 20 by default
    #[arg(long, short = 'n')]
    limit: Option<usize>,
    /// Go on from where an earlier page ended
    #[arg(long)]
    cursor: Option<String>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Alerts(remote) = self;
        remote.run(|options, client| match options.action {
            None => list(options.list, client),
            Some(action) if options.list == ListOptions::default() => act(action, client),
            Some(_) => anyhow::bail!("options such as --kind go after the subcommand"),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn act(action: Action, client: &Client) -> anyhow::Result<()> {
    match action {
        Action::List(options) => list(options, client),
        Action::Ack { id: Some(id), .. } => {
            let request = client.post(&format!("/api/alerts/{}/acknowledge", segment(&id)));
            client.show(request, |alert: Alert| outln!("Acknowledged alert {}.", alert.id))
        }
        Action::Ack { matcher, .. } => {
            let request = client.post("/api/alerts/acknowledge").json(&matcher);
            client.show(request, |done: AcknowledgedAlerts| {
                outln!("Acknowledged {}.", counted(done.acknowledged, "alert"))
            })
        }
        Action::Silence { duration, matcher, reason } => {
            client.show(client.post("/api/silences").json(&NewSilence { matcher, duration, reason }), |it: Silence| {
                outln!(
                    "Silence {} covers {} until {}.",
                    it.id,
                    printable(&described(&it.matcher)),
                    local_time(it.until)
                );
            })
        }
        Action::Silences => client.show(client.get("/api/silences"), |list: SilenceList| {
            let mut table = Table::new(["ID", "UNTIL", "COVERS", "REASON"]);
            for it in list.silences {
                table.row([it.id, local_time(it.until), described(&it.matcher), it.reason.unwrap_or_default()]);
            }
            table.print();
        }),
        Action::Unsilence { id } => client
            .show(client.delete(&format!("/api/silences/{}", segment(&id))), |it: Silence| {
                outln!("Ended silence {}.", it.id)
            }),
        Action::Budgets => client.show(client.get("/api/budgets"), print_budgets),
        Action::Sinks => client.show(client.get("/api/sinks"), print_sinks),
    }
}

fn list(options: ListOptions, client: &Client) -> anyhow::Result<()> {
    let request = client.get("/api/alerts").query(&options.matcher).query(&[("limit", options.limit.unwrap_or(20))]);
    let request = request.query(&[("state", options.state)]).query(&[("severity", options.severity)]);
    client.show(request.query(&[("cursor", options.cursor)]), |list: AlertList| {
        if list.alerts.is_empty() && list.next_cursor.is_none() {
            return eprintln!("No alerts.");
        }
        for alert in &list.alerts {
            print_alert(alert);
        }
        if let Some(cursor) = list.next_cursor {
            print_next_page(list.alerts.len(), list.total, list.total_capped, &cursor);
        }
    })
}

pub fn print_alert(alert: &Alert) {
    let style = match (alert.state, alert.severity) {
        (AlertState::Open, Severity::Critical) => RED,
        (AlertState::Open, Severity::Warning) => YELLOW,
        _ => PLAIN,
    };
    let mut details = vec![name_of(alert.state), local_time(alert.time)];
    details.extend(alert.silenced.then(|| "silenced".into()));
    details.extend(alert.rule.as_ref().map(|rule| format!("rule {rule}")));
    details.extend(alert.agent.as_ref().map(|agent| format!("agent {agent}")));
    details.extend(alert.trace_id.map(|run| format!("run {:.12}", run.to_string())));
    let (severity, kind, details) = (name_of(alert.severity), name_of(alert.kind), printable(&details.join("  ")));
    outln!("{DIM}{}{DIM:#}  {style}{severity} {kind}{style:#}  {details}", alert.id);
    paragraph(PLAIN, "  ", &alert.message);
}

fn described(matcher: &AlertMatcher) -> String {
    let names = [("workflow", &matcher.workflow), ("agent", &matcher.agent), ("rule", &matcher.rule)];
    let names = names.into_iter().filter_map(|(what, name)| Some(format!("{what} {}", name.as_ref()?)));
    let parts: Vec<String> = matcher.kind.map(name_of).into_iter().chain(names).collect();
    if parts.is_empty() { "every alert".into() } else { parts.join(", ") }
}

fn print_budgets(list: BudgetList) {
    if list.budgets.is_empty() {
        return eprintln!("No budgets. Add [[alerts.budgets]] to hopscope.toml.");
    }
    let mut table = Table::new(["BUDGET", "FOR", "SPENT", "LIMIT", "USED", "PROJECTED", "RESETS"]);
    for it in list.budgets {
        let style = match it.level {
            BudgetLevel::Ok => PLAIN,
            BudgetLevel::Warning => YELLOW,
            BudgetLevel::Exceeded => RED,
        };
        let subject = it.subject.map_or(it.scope.clone(), |subject| format!("{} {subject}", it.scope));
        let spent = format!("{}{}", it.spent_usd, if it.unpriced_calls > 0 { "+" } else { "" });
        let (limit, used) = (it.limit_usd.to_string(), share(Some(it.spent_usd), Some(it.limit_usd)));
        table.styled_row(
            style,
            [it.name, subject, spent, limit, used, it.projected_usd.to_string(), local_time(it.period_end)],
        );
    }
    table.print();
}

fn print_sinks(list: SinkList) {
    if list.sinks.is_empty() {
        return eprintln!("No sinks. Add [[alerts.sinks]] to hopscope.toml.");
    }
    let mut table = Table::new(["SINK", "STATE", "DELIVERED", "PENDING", "DROPPED", "LAST ERROR"]);
    for sink in list.sinks {
        let (style, state) = match (sink.healthy, sink.record.disabled) {
            (true, _) => (PLAIN, "ok"),
            (false, true) => (RED, "disabled"),
            (false, false) => (RED, "failing"),
        };
        let [delivered, pending, dropped] =
            [sink.record.delivered, sink.pending as u64, sink.record.dropped].map(count);
        table.styled_row(
            style,
            [sink.name, state.into(), delivered, pending, dropped, or_unknown(sink.record.last_error)],
        );
    }
    table.print();
}

/// Shows what the rules in `config`, or else the server's own, would have fired on stored history.
pub fn check_rules(client: &Client, config: Option<&Path>) -> anyhow::Result<ExitCode> {
    let config = config.map(|file| Config::load(Some(file))).transpose()?;
    let rules = config.map(|config| config.alerts.rules.into_iter().map(|rule| rule.text).collect());
    client.show(client.post("/api/alerts/check").json(&RuleCheck { rules }), |report: RuleReport| {
        if report.rules.is_empty() {
            eprintln!("No rule covers this project. Add [[alerts.rules]] to hopscope.toml.");
        }
        for history in report.rules {
            let times =
                format!("{}{}", counted(history.fired, "time"), if history.fired_capped { " or more" } else { "" });
            let since = history.since.map(|since| format!(" since {}", local_time(since))).unwrap_or_default();
            outln!("{BOLD}{}{BOLD:#} would have fired {times}{since}", printable(&history.rule.name));
            for firing in history.examples {
                let run = firing.trace_id.map(|run| format!("run {run}"));
                let what = run.or(firing.until.map(|until| format!("to {}", local_time(until)))).unwrap_or_default();
                paragraph(DIM, &format!("  {} {what}  ", local_time(firing.time)), &firing.message);
            }
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
