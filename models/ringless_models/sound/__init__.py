"""Running the detector and the voice models. Like the rest of what a station needs, it loads no torch."""
