"""The study's database: what was observed, and what people said."""
