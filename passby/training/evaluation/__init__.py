"""The parts of `passby evaluate`: plans of folds, held-out scores, their measures and the report."""
