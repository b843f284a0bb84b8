use anchor_lang::prelude::*;

use crate::state::{Registry, REGISTRY_SEED};

#[derive(Accounts)]
pub struct CreateRegistry<'info> {
    #[account(
        init,
        payer = creator,
        space = Registry::DISCRIMINATOR.len() + Registry::INIT_SPACE,
        seeds = [REGISTRY_SEED, creator.key().as_ref()],
        bump,
    )]
    pub registry: Account<'info, Registry>,

    #[account(mut)]
    pub creator: Signer<'info>,

    pub system_program: Program<'info, System>,
}

impl CreateRegistry<'_> {
    pub fn handle(ctx: Context<Self>, authority: Pubkey) -> Result<()> {
        ctx.accounts.registry.set_inner(Registry {
            admin: ctx.accounts.creator.key(),
            authority,
            bump: ctx.bumps.registry,
        });
        Ok(())
    }
}
