//! Backup, and the two ways to restore one.

use super::*;

#[test]
fn a_backup_restores_every_project_but_no_erased_run() {
    let mut server = embedded("server.require_keys = true");
    let (kept, erased, elsewhere) = (stored_run(&server, "Why?"), stored_run(&server, "Who?"), small_run("How?"));
    success(server.request(Method::POST, "/v1/traces").header("x-hopscope-project", "shop").json(&request(&elsewhere)));
    assert!(server.cli(&["backup", "copy"]).starts_with("Copied 2 projects"));
    assert!(failure(&mut server.command(&["backup", "copy"])).contains("not a new or empty folder"));
    let shop_key = server.cli(&["keys", "create", "--scope", "admin", "--project", "shop"]);
    assert!(failure(&mut server.command(&["backup", "other", "--key", shop_key.trim()])).contains("all projects"));

    let later = stored_run(&server, "When?");
    success(server.request(Method::DELETE, &run_path(&erased)));
    server.kill();
    copy_over(&server.path("copy"), &server.path("data"));
    server.launch();
    assert!(has_bodies(&server, &kept) && !exists(&server, &erased) && !exists(&server, &later));
    assert_eq!(server.get("/api/stats")["runs"], 1);

    server.kill();
    std::fs::remove_dir_all(server.path("data")).unwrap();
    std::fs::rename(server.path("copy"), server.path("data")).unwrap();
    server.launch();
    assert!(has_bodies(&server, &kept));
    success(server.request(Method::GET, &run_path(&elsewhere)).header("x-hopscope-project", "shop"));
}

#[test]
fn a_backup_of_either_store_opens_as_a_data_folder() {
    let (server, mut restored) = (Server::start(), Server::on(Storage::embedded(), "", &[]));
    let run = stored_run(&server, "Why?");
    server.cli(&["backup", "copy"]);
    restored.kill();
    std::fs::remove_dir_all(restored.path("data")).unwrap();
    copy_over(&server.path("copy"), &restored.path("data"));
    restored.launch();
    assert!(has_bodies(&restored, &run));
    assert_eq!(restored.get("/api/stats"), server.get("/api/stats"));
    stored_run(&restored, "And then?");
}

#[cfg(unix)]
#[test]
fn data_and_backups_are_private_to_their_owner() {
    use std::os::unix::fs::PermissionsExt;

    let server = embedded("");
    stored_run(&server, "Why?");
    server.cli(&["backup", "copy"]);
    for file in ["data", "copy"].into_iter().flat_map(|folder| walkdir::WalkDir::new(server.path(folder))) {
        let file = file.unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", file.path().display());
    }
}
