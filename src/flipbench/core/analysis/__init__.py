"""From trials to verdicts and findings. No AWS, clock or files."""
