use anchor_lang::prelude::*;

/// Clients match on the codes, which count up from 6000: add new variants at the end.
#[error_code]
pub enum CommitmentError {
    #[msg("The signer is not the registry's admin")]
    NotAdmin,
    #[msg("The signer is not the registry's authority")]
    NotAuthority,
    #[msg("The account belongs to another registry")]
    WrongRegistry,
    #[msg("The old count is not the stored count")]
    WrongOldCount,
    #[msg("The new count is not greater than the stored count")]
    CountNotGreater,
    #[msg("The proof has too few or too many hashes for these counts")]
    WrongProofLength,
    #[msg("The proof does not link the stored root to the new root")]
    InconsistentRoots,
}
