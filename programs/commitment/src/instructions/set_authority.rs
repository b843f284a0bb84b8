use anchor_lang::prelude::*;

use crate::errors::CommitmentError;
use crate::state::Registry;

#[derive(Accounts)]
pub struct SetAuthority<'info> {
    #[account(mut, has_one = admin @ CommitmentError::NotAdmin)]
    pub registry: Account<'info, Registry>,

    pub admin: Signer<'info>,
}

impl SetAuthority<'_> {
    pub fn handle(ctx: Context<Self>, authority: Pubkey) -> Result<()> {
        ctx.accounts.registry.authority = authority;
        Ok(())
    }
}
