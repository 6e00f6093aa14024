"""The project's SQLite file, a module for each kind of thing in it. On Temporal it is a copy to read from."""
