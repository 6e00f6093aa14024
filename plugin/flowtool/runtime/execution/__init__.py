"""Turns each of the interpreter's operations into a record, on either host."""
