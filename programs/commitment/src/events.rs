use anchor_lang::prelude::*;

/// A tip moved. For indexers only: any program can write the same bytes to a transaction's logs.
#[event]
pub struct Committed {
    pub registry: Pubkey,
    pub owner: Pubkey,
    pub old_count: u64,
    pub new_count: u64,
    pub new_root: [u8; 32],
}
