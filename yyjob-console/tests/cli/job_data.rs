//! Tags, debouncing, payload replacement and deletion on the command line.

use serde_json::json;

use crate::support::Workspace;

#[test]
fn job_is_debounced_found_corrected_and_deleted() {
    let workspace = Workspace::new();
    let _node = workspace.start_node();
    let submit =
        "submit shop order --tag customer:42 --debounce-key k --debounce-delay 1h --payload";
    let id = workspace.assert_success(&format!("{submit} 1")).trim().to_owned();
    assert_eq!(workspace.run_json(&format!("{submit} 2")), json!({ "id": id, "created": false }));
    assert!(workspace.run_command(&format!("{submit} 2")).stderr.contains("Replaced the payload"));
    workspace.assert_failure("submit shop order --debounce-key k", 2, "--debounce-delay");
    workspace.assert_failure("submit shop order --tag a:1 --tag a:2", 1, "repeats the name");
    workspace.assert_failure("submit shop order --payload c.json", 2, "write @c.json");
    workspace.assert_failure(&format!("delete {id}"), 4, "is pending");

    workspace.assert_success(&format!("restart {id} --payload 3"));
    workspace.assert_success("submit shop order --key Other-1 --tag customer:7");
    workspace.wait_for_count("failed", 2);
    let details = workspace.assert_success(&format!("show {id}"));
    for expected in ["customer:42", "previous payload: 2"] {
        assert!(details.contains(expected), "{details}");
    }
    assert_eq!(workspace.run_json("list --tag customer:42")["jobs"][0]["id"], id);
    assert_eq!(workspace.run_json("list --key-contains OTHER")["jobs"][0]["key"], "Other-1");

    workspace.assert_failure(&format!("delete {id} --note why"), 1, "omit --note");
    let output = workspace.assert_success(&format!("delete {id} --by privacy-team"));
    assert_eq!(output, format!("Job {id}: deleted.\n"));
    assert!(workspace.assert_success("audit").contains("privacy-team"));
    workspace.assert_failure("delete --tag customer:7", 1, "--yes");
    assert_eq!(workspace.run_json("delete --tag customer:7 --yes")["applied"], 1);
    assert_eq!(workspace.run_json("list")["jobs"], json!([]));
}
