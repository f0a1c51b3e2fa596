//! What one server's requests and background work share.

use std::collections::BTreeMap;
use std::sync::Arc;

use hopscope_analysis::Analyser;
use hopscope_ingest::{Decoder, PayloadCheck};
use hopscope_model::ProjectName;
use hopscope_store::{Backend, StoreError};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::access::Keys;
use crate::config::Config;
use crate::pipeline::{Background, Events, Intake};
use crate::project::Project;
use crate::{alerts, eval, operation};

pub struct App {
    pub config: Config,
    /// Where people reach the dashboard, with no slash at the end.
    pub public_url: String,
    pub backend: Arc<dyn Backend>,
    pub decoder: Decoder,
    pub analyser: Arc<Analyser>,
    pub keys: Keys,
    pub intake: Intake,
    pub background: Background,
    pub events: Events,
    pub alerts: alerts::State,
    pub eval: eval::State,
    pub operation: operation::State,
    /// Turns true once, when the server begins to stop.
    pub stopping: watch::Sender<bool>,
    projects: RwLock<BTreeMap<ProjectName, Arc<Project>>>,
    opening: Mutex<()>,
}

impl App {
    pub fn new(config: Config, backend: Arc<dyn Backend>, public_url: String, open: bool) -> anyhow::Result<Arc<Self>> {
        let analyser = Arc::new(Analyser::new(config.findings.clone(), config.prices.clone())?);
        let payload_check = analyser.has_schemas().then(|| -> PayloadCheck {
            let analyser = analyser.clone();
            Box::new(move |agent, payload| analyser.check_payload(agent, payload))
        });
        let app = Self {
            decoder: Decoder::new(&config.redaction, payload_check)?,
            keys: Keys::new(backend.project(&ProjectName::default())?, open),
            intake: Intake::start(&config.limits),
            background: Background::new(!backend.is_shared()),
            events: Events::default(),
            alerts: alerts::State::new(&config.alerts),
            eval: eval::State::new(&config.eval)?,
            operation: operation::State::default(),
            stopping: watch::Sender::new(false),
            projects: RwLock::default(),
            opening: Mutex::default(),
            config,
            public_url,
            backend,
            analyser,
        };
        app.discover_projects()?;
        Ok(Arc::new(app))
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub fn until_stopping(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.stopping.subscribe();
        async move { drop(stopping.wait_for(|stopping| *stopping).await) }
    }

    /// The projects that this server has open.
    pub fn projects(&self) -> Vec<Arc<Project>> {
        self.projects.read().values().cloned().collect()
    }

    /// Does not block, and so does not see a project that another server has just made.
    pub fn known_project(&self, name: &ProjectName) -> Option<Arc<Project>> {
        self.projects.read().get(name).cloned()
    }

    pub fn discover_projects(&self) -> Result<(), StoreError> {
        self.backend.projects()?.iter().try_for_each(|name| self.open_project(name).map(drop))
    }

    /// The project, which is made if it is new and there is room.
    pub fn ensure_project(&self, name: &ProjectName) -> Result<Arc<Project>, StoreError> {
        let limit = self.config.limits.projects;
        if self.known_project(name).is_none() && self.projects.read().len() >= limit {
            return Err(StoreError::Invalid(format!("cannot add project {name}: limits.projects is {limit}")));
        }
        self.open_project(name)
    }

    fn open_project(&self, name: &ProjectName) -> Result<Arc<Project>, StoreError> {
        let _one_at_a_time = self.opening.lock();
        if let Some(project) = self.known_project(name) {
            return Ok(project);
        }
        let store = self.backend.project(name)?;
        let project = Arc::new(Project::new(name.clone(), store, self.background.analysis.clone()));
        self.projects.write().insert(name.clone(), project.clone());
        Ok(project)
    }
}
