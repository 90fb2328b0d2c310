"""From objects in memory to checked numbers."""
