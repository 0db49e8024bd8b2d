"""The version of flipbench."""

VERSION = "0.2.0"
