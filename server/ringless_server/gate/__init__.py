"""The gate, which keeps a bundle that is worse than the running one from going out."""
