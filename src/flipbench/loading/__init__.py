"""Reads study files and fio job files from disk."""
