"""The interfaces that targets and settings implement, and the registries that load them by name."""
