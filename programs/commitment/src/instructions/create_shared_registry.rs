use anchor_lang::prelude::*;

use crate::state::{Registry, UserCommit, LEDGER_SEED, REGISTRY_SEED};
use crate::tree;

#[derive(Accounts)]
pub struct CreateSharedRegistry<'info> {
    #[account(
        init,
        payer = creator,
        space = Registry::DISCRIMINATOR.len() + Registry::INIT_SPACE,
        seeds = [REGISTRY_SEED, creator.key().as_ref()],
        bump,
    )]
    pub registry: Account<'info, Registry>,

    // Made only here, together with its registry, so a registry's kind never changes.
    #[account(
        init,
        payer = creator,
        space = UserCommit::DISCRIMINATOR.len() + UserCommit::INIT_SPACE,
        seeds = [LEDGER_SEED, registry.key().as_ref()],
        bump,
    )]
    pub ledger: Account<'info, UserCommit>,

    #[account(mut)]
    pub creator: Signer<'info>,

    pub system_program: Program<'info, System>,
}

impl CreateSharedRegistry<'_> {
    pub fn handle(ctx: Context<Self>, authority: Pubkey) -> Result<()> {
        ctx.accounts.registry.set_inner(Registry {
            admin: ctx.accounts.creator.key(),
            authority,
            bump: ctx.bumps.registry,
        });
        let ledger = &mut ctx.accounts.ledger;
        ledger.registry = ctx.accounts.registry.key();
        ledger.owner = Pubkey::default();
        ledger.bump = ctx.bumps.ledger;
        ledger.set_tip(tree::empty_root(), 0)
    }
}
