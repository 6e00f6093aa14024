"""Carries out the interpreter's operations: expressions, steps, outputs, secrets."""
