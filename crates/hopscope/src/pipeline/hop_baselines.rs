//! How many hops each workflow's good runs take.

use foldhash::{HashMap, HashSet};
use hopscope_analysis::HopBaseline;
use hopscope_model::{RunClass, RunSummary, Text};
use hopscope_store::{KeyRange, Result};

use crate::project::{Project, document};

const COLLECTION: &str = "hop_baselines";
/// Further workflows keep the default limit. So many names mean that an id has slipped into them.
const MAX_WORKFLOWS: usize = 10_000;

pub struct HopBaselines {
    by_workflow: HashMap<Text, HopBaseline>,
    unsaved: HashSet<Text>,
}

impl HopBaselines {
    pub fn load(project: &Project) -> Result<Self> {
        let stored = project.load_all(COLLECTION, &KeyRange::default())?;
        let by_workflow = stored.into_iter().map(|(workflow, baseline)| (workflow.into(), baseline)).collect();
        Ok(Self { by_workflow, unsaved: HashSet::default() })
    }

    pub fn limit(&self, workflow: &str) -> Option<u64> {
        self.by_workflow.get(workflow)?.limit()
    }

    pub fn observe(&mut self, run: &RunSummary) {
        let has_room = self.by_workflow.len() < MAX_WORKFLOWS || self.by_workflow.contains_key(&run.workflow);
        if run.class == RunClass::Agentic && has_room {
            self.by_workflow.entry(run.workflow.clone()).or_default().observe(run);
            self.unsaved.insert(run.workflow.clone());
        }
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved.is_empty()
    }

    pub fn save(&mut self, project: &Project) -> Result<()> {
        if !self.is_saved() {
            let documents = self.unsaved.iter().map(|workflow| document(workflow, None, &self.by_workflow[workflow]));
            project.store.put_documents(COLLECTION, &documents.collect::<Result<Vec<_>>>()?)?;
            self.unsaved.clear();
        }
        Ok(())
    }
}
