"""From a sweep file and its data to grid points, stages and trials."""
