//! The command line, as people and pipes see it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use unicode_width::UnicodeWidthStr;

use crate::support::*;

fn printed(server: &Server, arguments: &[&str], environment: &[(&str, &str)]) -> String {
    String::from_utf8(server.command(arguments).envs(environment.iter().copied()).output().unwrap().stdout).unwrap()
}

#[test]
fn show_draws_the_tree_with_cost_per_agent() {
    let server = Server::start();
    let recording = corpus::named("pydantic-ai");
    recording.send(&server);
    server.settled(recording.trace_ids()[0]);
    let shown = printed(&server, &["show", &recording.trace_ids()[0][..6]], &[("COLUMNS", "100")]);
    insta::assert_snapshot!(
        shown.lines().take_while(|line| !line.starts_with("Scores")).collect::<Vec<_>>().join("\n")
    );
}

#[test]
fn output_respects_width_pipes_and_no_color() {
    let server = Server::start();
    let run =
        small_run("热泵\x1b[2J的效率 in a question that is much too long for a narrow terminal to show on one line");
    server.send(&run);
    server.settled(&run[0].trace_id);
    for arguments in [&["show", "last"][..], &["runs"], &["cost"], &["diff", "last", "last"]] {
        for columns in [40, 80] {
            let text = printed(&server, arguments, &[("COLUMNS", &columns.to_string())]);
            assert!(text.contains('$') || columns == 40, "{text}");
            assert!(text.lines().all(|line| line.width() <= columns) && !text.contains('\x1b'), "{columns}:\n{text}");
        }
        assert!(printed(&server, arguments, &[("CLICOLOR_FORCE", "1")]).contains("\x1b[0m"));
        assert!(!printed(&server, arguments, &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
    }
    let as_json: Value =
        serde_json::from_str(&server.cli(&["runs", "--json", "agent:writer", "a narrow terminal"])).unwrap();
    assert_eq!(as_json["runs"][0]["trace_id"], run[0].trace_id);
}

#[test]
fn show_opens_one_span() {
    let server = Server::start();
    let run = small_run("Why?");
    server.send(&run);
    let printed = server.cli(&["show", &run[0].trace_id, "--span", &run[2].id[..8]]);
    assert!(printed.contains("$0.00280") && printed.ends_with("user\nWhy?\n\nassistant\nLook it up.\n"), "{printed}");
}

#[test]
fn diff_names_the_first_divergence() {
    let server = Server::start();
    let (before, mut after) = (small_run("Why?"), small_run("Why?"));
    after[4] = after[3].chat("gpt-4.1", 4000, 200, 430..980).saying("Look it up twice.", "It depends.");
    server.send(&[before.clone(), after.clone()].concat());
    let printed = server.cli(&["diff", &before[0].trace_id, &after[0].trace_id]);
    assert!(printed.contains("in writer: other input") && printed.contains("+$0.00400"), "{printed}");
}

#[test]
fn failures_say_what_to_do() {
    let mut server = Server::start();
    assert!(failure(&mut server.command(&["show", "abc"])).contains("there is no run \"abc\""));
    assert!(failure(&mut server.command(&["runs", "cost>lots"])).contains('^'));
    let port = server.url.rsplit(':').next().unwrap();
    let taken = failure(hopscope().current_dir(&server.home).args(["serve", "--data", "other", "--port", port]));
    assert!(taken.contains("--port"), "{taken}");
    server.stop();
    assert!(failure(&mut server.command(&["runs"])).contains("is `hopscope serve` running?"));
    server.configure("[limits]\nrequest_mbb = 3\n");
    let refused = failure(&mut server.serve_command());
    assert!(refused.contains("hopscope.toml:4") && refused.contains("request_mbb"), "{refused}");
}

#[test]
fn a_second_server_on_a_folder_is_refused() {
    let home = tempfile::tempdir().unwrap();
    let serve = || {
        let mut command = hopscope();
        command.current_dir(&home).args(["serve", "--port", "0", "--grpc-port", "0"]);
        command
    };
    let mut first = serve().stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(first.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    let refused = failure(&mut serve());
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(refused.contains("another") && refused.contains("hopscope-data"), "{refused}");
}

#[test]
fn the_demo_prints_a_run_and_stays_up() {
    let mut demo = hopscope().args(["demo", "--port", "0", "--grpc-port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let printed = lines.take_while(|line| !line.starts_with("Ctrl-C")).collect::<Vec<_>>().join("\n");
    let url = printed.lines().next().unwrap().rsplit(' ').next().unwrap();
    let runs = |filter: &str| {
        let output = hopscope().args(["runs", "--json", "--url", url, "--", filter]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["total"].as_u64().unwrap()
    };
    wait_until("the demo's runs", || runs("attr.demo:true") > 500);
    let unlabelled = runs("-attr.demo:true");
    std::process::Command::new("sh").args(["-c", &format!("kill {}", demo.id())]).status().unwrap();
    assert!(demo.wait().unwrap().success());
    assert_eq!(unlabelled, 0);
    assert!(["loop", "researcher ×", "planner → researcher"].iter().all(|words| printed.contains(words)), "{printed}");
}
