"""`ringless retrain` and `ringless enrol`, which make bundles."""
