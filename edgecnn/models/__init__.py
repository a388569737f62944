"""What MODEL can name: a run, a model trained elsewhere, one of our files, or another tool's."""
