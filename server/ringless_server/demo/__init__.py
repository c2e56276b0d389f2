"""The whole loop on one machine, with drawn birds and simulated stations."""
