"""Building the SD image, and setting a station up when it boots."""
