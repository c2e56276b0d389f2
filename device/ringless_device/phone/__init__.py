"""The page on which a station is set up with a phone."""
