"""What the `model` and `agent` steps and the judge share. Only `step`, `providers` and `prices` are quick to import."""
