"""Training the voice models."""
