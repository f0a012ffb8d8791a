"""Items in SQLite and arrays on disk."""
