"""The server: study, store, ingest, retraining, rollout and the `ringless` command."""
