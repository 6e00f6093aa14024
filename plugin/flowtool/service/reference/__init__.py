"""The language as its classes describe it: for the catalog, the reference page and editors."""
