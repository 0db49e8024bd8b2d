"""The web page of `flipbench ui` and `flipbench serve`: a Flask application over the public client."""
