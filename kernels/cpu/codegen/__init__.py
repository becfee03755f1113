"""From a kernel description to vector code in LLVM's IR."""
