use anchor_lang::prelude::*;

use crate::errors::CommitmentError;
use crate::events::Committed;
use crate::state::{Registry, UserCommit};
use crate::tree::{self, Hash};

#[derive(Accounts)]
pub struct Commit<'info> {
    #[account(has_one = authority @ CommitmentError::NotAuthority)]
    pub registry: Account<'info, Registry>,

    pub authority: Signer<'info>,

    // Only this program makes these accounts, so deriving the address would prove nothing more.
    #[account(mut, has_one = registry @ CommitmentError::WrongRegistry)]
    pub user_commit: Account<'info, UserCommit>,
}

impl Commit<'_> {
    pub fn handle(
        ctx: Context<Self>,
        old_count: u64,
        new_count: u64,
        new_root: Hash,
        proof: &[Hash],
    ) -> Result<()> {
        let tip = &mut ctx.accounts.user_commit;
        require_eq!(old_count, tip.memory_count, CommitmentError::WrongOldCount);
        require_gt!(new_count, old_count, CommitmentError::CountNotGreater);
        tree::check_consistency(old_count, &tip.merkle_root, new_count, &new_root, proof)?;

        tip.set_tip(new_root, new_count)?;
        emit!(Committed {
            registry: tip.registry,
            owner: tip.owner,
            old_count,
            new_count,
            new_root,
        });
        Ok(())
    }
}
