"""Running the models that see."""
