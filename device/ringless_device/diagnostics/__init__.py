"""Commands that test and measure a station."""
