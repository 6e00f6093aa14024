"""The interpreter: what starts next. No I/O, clock, tasks or payloads."""
