"""Training the sight model."""
