"""The documents that flipbench stores or sends. Old ones must still open, so every new field has a default."""
