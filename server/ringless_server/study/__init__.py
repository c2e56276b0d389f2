"""A study's folder, settings and keys."""
