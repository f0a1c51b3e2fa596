//! Runs and alerts as they happen, as server-sent events.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event as Frame, KeepAlive, Sse};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use hopscope_model::filter::Test;
use hopscope_model::{Filter, ProjectName, RunClass, SpanId, TraceId};
use serde::Deserialize;
use utoipa_axum::routes;

use crate::access::Reader;
use crate::api::{ApiError, ApiRouter, FilterQuery, blocking, parse_filter};
use crate::app::App;
use crate::pipeline::Events;
use crate::project::Project;
use crate::search::{self, LARGEST_PAGE};

/// A filter is put to the store, so events gather for a moment and are checked together.
const GATHER: Duration = Duration::from_millis(100);

pub fn routes() -> ApiRouter {
    ApiRouter::new().routes(routes!(stream_events))
}

/// Live events
///
/// `run` carries a `RunSummary` each time a run that matches changes. `alert` carries a new `Alert` of
/// such a run, or of no run. `alert_update` carries any `Alert` that changed. Nothing is replayed. The
/// stream ends when the listener falls 4,096 events behind: reload, and connect again.
#[utoipa::path(get, path = "/api/events", tag = "alerts", params(FilterQuery),
    responses((status = 200, body = String, content_type = "text/event-stream")))]
async fn stream_events(
    State(app): State<Arc<App>>,
    Reader(project): Reader,
    Query(params): Query<FilterQuery>,
) -> Result<impl IntoResponse, ApiError> {
    let filter = parse_filter(params.q.as_deref())?;
    let batches = batches(&app.events, project.name.clone(), !filter.terms.is_empty()).boxed();
    let listener =
        Listener { batches, project, filter, early_alerts: Vec::new(), _counted: app.alerts.listeners.clone() };
    let wanted = stream::unfold(listener, |mut listener| async { Some((listener.next().await?, listener)) });
    let frames = wanted.flat_map(stream::iter);
    let frames = frames.take_until(app.until_stopping());
    // A first line, so that clients and proxies see at once that the stream is open.
    let frames = stream::iter([Frame::default().comment("listening")]).chain(frames).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(frames).keep_alive(KeepAlive::default())))
}

struct Heard {
    name: &'static str,
    subject: Subject,
    frame: Frame,
}

/// What is needed of a run's or an alert's JSON.
#[derive(Default, Deserialize)]
struct Subject {
    trace_id: Option<TraceId>,
    class: Option<RunClass>,
    span_id: Option<SpanId>,
}

/// The project's events, until the listener has fallen behind.
fn batches(events: &Events, project: ProjectName, gathers: bool) -> impl Stream<Item = Vec<Heard>> + use<> {
    stream::unfold((events.subscribe(), project), move |(mut receiver, project)| async move {
        let mut events = vec![receiver.recv().await.ok()?];
        if gathers && receiver.len() < LARGEST_PAGE {
            tokio::time::sleep(GATHER).await;
        }
        while events.len() < LARGEST_PAGE && !receiver.is_empty() {
            events.push(receiver.recv().await.ok()?);
        }
        let heard = events.iter().filter(|event| event.project == project).map(|event| Heard {
            name: event.name,
            subject: serde_json::from_str(&event.json).unwrap_or_default(),
            frame: Frame::default().event(event.name).data(&event.json),
        });
        Some((heard.collect(), (receiver, project)))
    })
}

struct Listener {
    batches: BoxStream<'static, Vec<Heard>>,
    project: Arc<Project>,
    filter: Filter,
    /// An alert comes just before its run is stored, and waits here for that run's event.
    early_alerts: Vec<(TraceId, Frame)>,
    _counted: Arc<()>,
}

impl Listener {
    /// `None` ends the stream.
    async fn next(&mut self) -> Option<Vec<Frame>> {
        let events = self.batches.next().await?;
        if self.filter.terms.is_empty() {
            let is_listed = |event: &Heard| event.name != "run" || event.subject.class == Some(RunClass::Agentic);
            return Some(events.into_iter().filter(is_listed).map(|event| event.frame).collect());
        }
        let runs =
            events.iter().filter(|event| event.name == "run").filter_map(|event| event.subject.trace_id).collect();
        let matching = matching(self.project.clone(), self.filter.clone(), runs).await?;
        let mut wanted = Vec::new();
        for Heard { name, subject, frame } in events {
            match (name, subject.trace_id) {
                ("alert", Some(run)) if subject.span_id.is_some() => self.early_alerts.push((run, frame)),
                ("run", Some(run)) => {
                    let alerts: Vec<_> =
                        self.early_alerts.extract_if(.., |(of, _)| *of == run).map(|it| it.1).collect();
                    if matching.contains(&run) {
                        wanted.push(frame);
                        wanted.extend(alerts);
                    }
                }
                _ => wanted.push(frame),
            }
        }
        (self.early_alerts.len() <= 4 * LARGEST_PAGE).then_some(wanted)
    }
}

async fn matching(project: Arc<Project>, filter: Filter, runs: BTreeSet<TraceId>) -> Option<BTreeSet<TraceId>> {
    if runs.is_empty() {
        return Some(runs);
    }
    let filter = filter.and(Test::Ids(runs));
    let pages = blocking(move || Ok(search::pages(&project, filter).collect::<Result<Vec<_>, _>>()?)).await.ok()?;
    Some(pages.into_iter().flatten().map(|run| run.trace_id).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_listener_hears_only_its_project_and_is_dropped_once_it_falls_behind() {
        let (events, own) = (Events::default(), ProjectName::default());
        let mut listener = batches(&events, own.clone(), false).boxed();
        events.publish(&"other".parse().unwrap(), "alert", &0);
        events.publish(&own, "run", &0);
        assert_eq!(Vec::from_iter(listener.next().await.unwrap().iter().map(|event| event.name)), ["run"]);

        (0..5000).for_each(|count| events.publish(&own, "run", &count));
        assert!(listener.next().await.is_none());
    }
}
