"""From the study to a bundle."""
