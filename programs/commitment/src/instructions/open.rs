use anchor_lang::prelude::*;

use crate::errors::CommitmentError;
use crate::state::{Registry, UserCommit, COMMIT_SEED};
use crate::tree;

#[derive(Accounts)]
#[instruction(owner: Pubkey)]
pub struct Open<'info> {
    #[account(has_one = authority @ CommitmentError::NotAuthority)]
    pub registry: Account<'info, Registry>,

    pub authority: Signer<'info>,

    #[account(
        init,
        payer = payer,
        space = UserCommit::DISCRIMINATOR.len() + UserCommit::INIT_SPACE,
        seeds = [COMMIT_SEED, registry.key().as_ref(), owner.as_ref()],
        bump,
    )]
    pub user_commit: Account<'info, UserCommit>,

    #[account(mut)]
    pub payer: Signer<'info>,

    pub system_program: Program<'info, System>,
}

impl Open<'_> {
    pub fn handle(ctx: Context<Self>, owner: Pubkey) -> Result<()> {
        let user_commit = &mut ctx.accounts.user_commit;
        user_commit.registry = ctx.accounts.registry.key();
        user_commit.owner = owner;
        user_commit.bump = ctx.bumps.user_commit;
        user_commit.set_tip(tree::empty_root(), 0)
    }
}
