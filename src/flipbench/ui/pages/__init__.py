"""The parts of the web page, each a Flask blueprint."""
