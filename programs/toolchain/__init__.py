"""Builds the program and its IDL, with Solana's compiler or, where that is missing, stock Rust.

    tools      finds or installs Rust and LLVM
    sysroot    builds Rust's standard library for Solana
    lowering   rewrites the LLVM IR that the stock BPF back end refuses
    layout     places the resulting object file at the VM's addresses
    image      writes that as the ELF file that Solana's loader reads
    linker     runs those three in order
    workspace  builds a copy of the Anchor workspace

docs/program.md has the commands.
"""
