"""The long checks, whose results stand in docs/figures.md."""
