"""The CPU back end: tile IR to LLVM IR, and a pool of threads to run it."""
