//! Data folders that earlier versions wrote. `tests/fixtures/make.py` adds one for a new format.

use std::path::Path;

use super::*;

#[test]
fn every_earlier_format_opens() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").read_dir().unwrap();
    let folders: Vec<_> = fixtures.map(|it| it.unwrap().path()).filter(|it| it.join("data").exists()).collect();
    assert!(!folders.is_empty());
    folders.iter().for_each(|folder| check(folder));
}

fn check(folder: &Path) {
    let contents: Value = std::fs::read_to_string(folder.join("contents.json")).unwrap().parse().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut server = embedded("server.require_keys = true\nalerts.keep = '5000w'");
    server.kill();
    std::fs::remove_dir_all(server.path("data")).unwrap();
    copy_over(&folder.join("data"), &server.path("data"));
    server.key = Some(text(&contents["key"]));
    server.launch();

    let id = text(&contents["kept"]["trace_id"]);
    let run = server.settled(&id);
    for (field, value) in contents["kept"].as_object().unwrap() {
        assert_eq!(&run[field], value, "{field}");
    }
    let span = server.get(&format!("/api/runs/{id}/spans/{}", text(&contents["span_id"])));
    assert_eq!(span["attributes"], contents["attributes"]);
    assert_eq!(server.query("/api/runs", &format!("id:{id} {}", contents["phrase"]))["total"], 1);
    server.get(&format!("/api/datasets/regressions/cases/{}", text(&contents["case"])));
    let alerts = server.get("/api/alerts");
    let is_loop = |alert: &Value| alert["kind"] == "loop" && alert["trace_id"] == contents["looping"];
    assert!(alerts["alerts"].as_array().unwrap().iter().any(is_loop), "{alerts}");

    let (mut revived, new) = (small_run("Why?"), small_run("Why?"));
    revived[0].trace_id = text(&contents["erased"]);
    revived[0].json["traceId"] = contents["erased"].clone();
    server.send(&[&revived[..1], &new].concat());
    server.settled(&new[0].trace_id);
    assert!(!exists(&server, &revived));
    assert_eq!(server.get("/api/stats")["runs"], 3);
    assert!(!server.log().contains("ERROR"));
}
