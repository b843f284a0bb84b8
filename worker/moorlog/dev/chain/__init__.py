"""The local chain: LiteSVM running the compiled program behind a validator's JSON-RPC.

LiteSVM only executes. What it lacks (slots, finality, limits, history, a disk) is added here:

    server -> dispatch -> reads, writes, controls -> node -> runtime (LiteSVM)
                                                          -> ledger -> disk (SQLite)
"""
