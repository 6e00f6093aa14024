"""The default host: a SQLite journal, shared by the processes of one machine."""
