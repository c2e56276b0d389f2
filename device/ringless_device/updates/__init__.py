"""Receiving bundles and settings, and trying them before they are kept."""
