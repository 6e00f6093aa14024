"""From text to a checked workflow. No network, no runs."""
