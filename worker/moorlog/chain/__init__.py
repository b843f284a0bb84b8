"""The program on Solana, and the one gateway to it."""
