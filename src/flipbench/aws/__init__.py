"""Calls to AWS services that know nothing of the workflow."""
