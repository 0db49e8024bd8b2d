"""The local engine: this machine as the client, a folder for bundles, SQLite for state."""
