"""The version of flipbench."""

VERSION = "0.1.0"
