//! Names must differ, and sinks that are named must exist. That shows only once the whole file has been read, and by
//! then the settings have lost their lines, so the text is read once more for those.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml::Spanned;

use super::Settings;
use crate::config::Mistake;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    alerts: Tables,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    sinks: Vec<Spanned<Table>>,
    rules: Vec<Spanned<Table>>,
    budgets: Vec<Spanned<Table>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Table {
    sinks: Vec<Spanned<String>>,
}

impl Settings {
    /// `text` is the whole file that these settings were read from.
    pub fn check_names(&self, text: &str) -> Result<(), Mistake> {
        let tables = toml::from_str::<File>(text)?.alerts;
        let sinks: Vec<&String> = self.sinks.iter().map(|sink| &sink.name).collect();
        let lists = [
            ("sink", sinks.clone(), tables.sinks),
            ("rule", self.rules.iter().map(|rule| &rule.text.name).collect(), tables.rules),
            ("budget", self.budgets.iter().map(|budget| &budget.name).collect(), tables.budgets),
        ];
        for (what, names, tables) in lists {
            let mut seen = BTreeSet::new();
            for (name, table) in names.into_iter().zip(tables) {
                if !seen.insert(name) {
                    return Err(Mistake { at: table.span().start, message: format!("two {what}s are named {name:?}") });
                }
                if let Some(unknown) = table.get_ref().sinks.iter().find(|sink| !sinks.contains(&sink.get_ref())) {
                    let sink = unknown.get_ref();
                    let message = format!("{what} {name:?} names sink {sink:?}, which is not in [[alerts.sinks]]");
                    return Err(Mistake { at: unknown.span().start, message });
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    const SINK: &str = "[[alerts.sinks]]\nname = 'ops'\nkind = 'slack'\nurl = 'https://chat.example'\n";
    const RULE: &str = "[[alerts.rules]]\nname = 'r'\nfilter = 'cost>1'\n";
    const BUDGET: &str = "[[alerts.budgets]]\nperiod = 'day'\nusd = 1\n";

    fn complaint(text: &str) -> Option<String> {
        Config::parse(text).err().map(|mistake| format!("{}: {}", mistake.line(text), mistake.message))
    }

    #[test]
    fn a_wrong_name_is_refused_on_its_own_line() {
        for (text, expected) in [
            (format!("{SINK}{SINK}"), r#"5: two sinks are named "ops""#),
            (format!("{BUDGET}{BUDGET}"), r#"4: two budgets are named "daily""#),
            (format!("{SINK}{RULE}sinks = [\n'ops',\n'opz']"), r#"10: rule "r" names sink "opz""#),
            (format!("{BUDGET}sinks = ['opz']\n{SINK}"), r#"4: budget "daily" names sink "opz""#),
        ] {
            let complaint = complaint(&text).unwrap();
            assert!(complaint.starts_with(expected), "{complaint}");
        }
    }

    #[test]
    fn a_sink_may_be_named_before_its_table() {
        assert_eq!(complaint(&format!("{RULE}sinks = ['ops']\n{SINK}")), None);
        assert_eq!(complaint("alerts.rules = [{name = 'r', filter = 'cost>1', sinks = []}]"), None);
    }
}
