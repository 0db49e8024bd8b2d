"""Deploys and destroys the service, from templates that were synthesized beforehand. It needs no CDK."""
