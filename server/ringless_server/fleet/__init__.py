"""The study's stations, their passwords, and what each is told to run."""
