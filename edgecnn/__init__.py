"""Train, export and prove image classifiers for the edge."""
