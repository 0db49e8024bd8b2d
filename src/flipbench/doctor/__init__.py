"""`flipbench doctor`: looks for what breaks a first run on AWS, and says how to fix each. It launches nothing."""
