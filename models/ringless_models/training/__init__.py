"""Training, export and evaluation. Only the server imports this."""
