"""The study's bundles, what each was made from, and what the gate decided."""
