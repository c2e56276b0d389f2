"""Running a bundle on files, or on a study's stored media."""
