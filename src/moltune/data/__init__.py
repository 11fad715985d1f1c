"""Read, check, featurise and split datasets."""
