"""A study, one station's day at a time: who was there, and a digest of that for the pages."""
