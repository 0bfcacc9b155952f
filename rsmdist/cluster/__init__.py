"""Everything that touches Ray: start-up, extraction tasks, the k-means actor and Tune trials."""
