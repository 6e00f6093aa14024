"""From a parsed file to the model of its workflow."""
