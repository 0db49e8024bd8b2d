"""ONTAP targets, with the REST client and the FSx API around it.

Keep this file free of imports: the relay loads it, and has only the standard library.
"""
