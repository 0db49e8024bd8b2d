"""The steps of a study. Each is idempotent, takes only an id, and never waits."""
