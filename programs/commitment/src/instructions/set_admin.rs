use anchor_lang::prelude::*;

use crate::errors::CommitmentError;
use crate::state::Registry;

#[derive(Accounts)]
pub struct SetAdmin<'info> {
    #[account(mut, has_one = admin @ CommitmentError::NotAdmin)]
    pub registry: Account<'info, Registry>,

    pub admin: Signer<'info>,

    /// Signs too, so that a mistyped key can't lock the registry for good.
    pub new_admin: Signer<'info>,
}

impl SetAdmin<'_> {
    pub fn handle(ctx: Context<Self>) -> Result<()> {
        ctx.accounts.registry.admin = ctx.accounts.new_admin.key();
        Ok(())
    }
}
