//! The 0.1 node of the side-by-side test.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader, stdin};

use crate::shared::load::{ACCOUNT_COUNT, Release, start_node, submit_mixed_rounds, submit_round};

/// Prints `ready`, and keeps itself busy until a line on stdin says that the other node has
/// started. Then submits the mixed rounds, prints all rounds as JSON, and runs until stdin closes.
pub async fn run_node(url: &str) -> anyhow::Result<()> {
    let engine = start_node(url, Release::Old).await?;
    let client = engine.client();
    let mut lines = BufReader::new(stdin()).lines();
    let peer_started = tokio::spawn(async move { lines.next_line().await.map(|_| lines) });

    let mut rounds = Vec::new();
    for number in 0.. {
        rounds.push(submit_round(&client, number, None).await?);
        // Bounds the backlog, however long the other node takes to start.
        if let Some(earlier) = rounds.iter().rev().nth(ACCOUNT_COUNT as usize) {
            client.wait(earlier.order).await?;
            client.wait(earlier.transfer).await?;
        }
        if number == ACCOUNT_COUNT {
            println!("ready");
        }
        if peer_started.is_finished() {
            break;
        }
    }
    rounds.extend(submit_mixed_rounds(&client).await?);
    println!("{}", serde_json::to_string(&rounds)?);

    peer_started.await??.next_line().await?;
    engine.shutdown(Duration::from_secs(10)).await;
    Ok(())
}
