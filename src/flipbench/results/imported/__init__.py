"""Reads and audits the fio output that people already have. Text goes in; no file is opened here.

`transcript` cuts the text into reports, `runs` joins those that tell of one run, `groups` sums the
jobs, `audit` finds reasons for doubt, and `pairing` says which groups did the same work.
"""
