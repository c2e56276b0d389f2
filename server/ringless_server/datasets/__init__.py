"""What each model learns from."""
