//! Starts an offline Surfpool node on loopback, deploys one program, prints the RPC URL and
//! serves until it is killed.

use std::{env, error::Error};

use surfpool_sdk::{
    BlockProductionMode, SimnetEvent, Surfnet, cheatcodes::builders::DeployProgram,
};

/// Finality takes 31 slots and a blockhash lasts 150: about 3 and 15 seconds at this pace.
const SLOT_TIME_MS: u64 = 100;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [program_id, binary] = arguments.as_slice() else {
        return Err("usage: surfpool-node PROGRAM_ID PROGRAM.so".into());
    };
    let program = DeployProgram::new(program_id.parse()?).so_path(binary);

    let node = Surfnet::builder()
        .offline(true)
        .block_production_mode(BlockProductionMode::Clock)
        .slot_time_ms(SLOT_TIME_MS)
        .start()
        .await?;
    node.cheatcodes().deploy(program)?;
    println!("{}", node.rpc_url());

    // The node blocks once its queue of events is full, so every event must be taken.
    for event in node.events() {
        match event {
            SimnetEvent::Aborted(reason) => return Err(reason.into()),
            SimnetEvent::ErrorLog(_, message) => eprintln!("surfpool: {message}"),
            _ => {}
        }
    }
    Ok(())
}
