use anchor_lang::prelude::*;

pub const REGISTRY_SEED: &[u8] = b"registry";
pub const COMMIT_SEED: &[u8] = b"commit";
pub const LEDGER_SEED: &[u8] = b"ledger";

/// One operator's keys. Its address comes from its creator, so it outlives both of them.
#[account]
#[derive(InitSpace)]
pub struct Registry {
    /// May replace the authority and the admin.
    pub admin: Pubkey,
    /// May open and commit.
    pub authority: Pubkey,
    pub bump: u8,
}

/// The tip of one owner's log, or of a shared registry's ledger.
#[account]
#[derive(InitSpace)]
pub struct UserCommit {
    pub registry: Pubkey,
    pub owner: Pubkey,
    pub merkle_root: [u8; 32],
    pub memory_count: u64,
    /// The slot of the last commit, or of the opening.
    pub slot: u64,
    /// The cluster's time in that slot.
    pub unix_time: i64,
    pub bump: u8,
}

impl UserCommit {
    pub fn set_tip(&mut self, merkle_root: [u8; 32], memory_count: u64) -> Result<()> {
        let clock = Clock::get()?;
        self.merkle_root = merkle_root;
        self.memory_count = memory_count;
        self.slot = clock.slot;
        self.unix_time = clock.unix_timestamp;
        Ok(())
    }
}
