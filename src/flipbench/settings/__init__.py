"""The settings that a study can flip, one module per family. The registry loads them by name."""
