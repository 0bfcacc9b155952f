"""A sweep's entry in the work folder, its ranking, and what it keeps in the store."""
