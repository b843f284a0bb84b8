//! The witness of Moorlog's logs: one account per owner holds the tip of that owner's log,
//! and the tip moves only to a longer log that provably begins with the old one.
//! A shared registry has one such account for all its owners, which holds the tip of its ledger.

use anchor_lang::prelude::*;

pub mod errors;
pub mod events;
pub mod instructions;
pub mod state;
pub mod tree;

use instructions::*;

declare_id!("Moor1ogCommitment11111111111111111111111111");

#[program]
pub mod commitment {
    use super::*;

    /// Creates the signer's registry, with the signer as its admin.
    pub fn create_registry(ctx: Context<CreateRegistry>, authority: Pubkey) -> Result<()> {
        CreateRegistry::handle(ctx, authority)
    }

    /// Creates the signer's registry, and with it the one account that anchors all of its logs.
    pub fn create_shared_registry(
        ctx: Context<CreateSharedRegistry>,
        authority: Pubkey,
    ) -> Result<()> {
        CreateSharedRegistry::handle(ctx, authority)
    }

    /// Replaces the key that opens and commits. No account changes its address.
    pub fn set_authority(ctx: Context<SetAuthority>, authority: Pubkey) -> Result<()> {
        SetAuthority::handle(ctx, authority)
    }

    /// Hands the registry to a new admin.
    pub fn set_admin(ctx: Context<SetAdmin>) -> Result<()> {
        SetAdmin::handle(ctx)
    }

    /// Creates an owner's account, holding the tip of an empty log.
    pub fn open(ctx: Context<Open>, owner: Pubkey) -> Result<()> {
        Open::handle(ctx, owner)
    }

    /// Moves a tip forward, given an RFC 9162 consistency proof from the stored root to the new.
    pub fn commit(
        ctx: Context<Commit>,
        old_count: u64,
        new_count: u64,
        new_root: [u8; 32],
        proof: Vec<[u8; 32]>,
    ) -> Result<()> {
        Commit::handle(ctx, old_count, new_count, new_root, &proof)
    }
}
