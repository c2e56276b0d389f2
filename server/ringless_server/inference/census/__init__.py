"""`ringless census`: how many birds made these calls."""
