"""The kinds of storage that a study can measure. The registry loads them by name.

Keep this file free of imports: the relay loads it, and has only the standard library.
"""
