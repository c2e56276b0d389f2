"""The SD image, built and booted."""
