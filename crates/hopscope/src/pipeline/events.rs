//! News for live listeners. One that falls behind loses its place instead of holding memory.

use std::sync::Arc;

use hopscope_model::ProjectName;
use serde::Serialize;
use tokio::sync::broadcast;

const BACKLOG: usize = 4096;

pub struct Event {
    pub project: ProjectName,
    pub name: &'static str,
    pub json: String,
}

pub struct Events(broadcast::Sender<Arc<Event>>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl Events {
    pub fn publish(&self, project: &ProjectName, name: &'static str, value: &impl Serialize) {
        if self.0.receiver_count() > 0
            && let Ok(json) = serde_json::to_string(value)
        {
            // The last listener may have just left.
            let _ = self.0.send(Arc::new(Event { project: project.clone(), name, json }));
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Event>> {
        self.0.subscribe()
    }
}
