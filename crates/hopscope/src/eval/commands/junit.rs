//! Results as JUnit XML, which CI services show as tests.

use hopscope_model::Nanos;

use crate::cli::printable;

pub struct TestCase {
    pub group: String,
    pub name: String,
    pub time: Nanos,
    /// Empty if it passed.
    pub problems: Vec<String>,
    pub link: String,
}

pub fn render(suite: &str, cases: &[TestCase]) -> String {
    let failures = cases.iter().filter(|case| !case.problems.is_empty()).count();
    let counts = format!(r#"tests="{}" failures="{failures}" errors="0""#, cases.len());
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"{}\" {counts}>\n",
        escape(suite)
    );
    for case in cases {
        let (group, name, seconds) = (escape(&case.group), escape(&case.name), case.time.as_millis_f64() / 1000.0);
        xml += &format!("    <testcase classname=\"{group}\" name=\"{name}\" time=\"{seconds:.3}\">\n");
        let problems: Vec<String> = case.problems.iter().map(|problem| escape(problem)).collect();
        if let Some(first) = problems.first() {
            xml += &format!("      <failure message=\"{first}\">{}</failure>\n", problems.join("\n"));
        }
        xml += &format!("      <system-out>{}</system-out>\n    </testcase>\n", escape(&case.link));
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

/// XML has no way to write control characters, nor these two non-characters.
fn escape(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
