"""The study file: its text, its model, and the arms and workloads that it multiplies out to."""
