"""A bundle rendered for people and programs, one file per format."""
