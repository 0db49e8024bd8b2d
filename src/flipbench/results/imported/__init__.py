"""Reads and audits the fio output that people already have. Text goes in; no file is opened here.

`logs` takes the output out of a log, `transcript` cuts it into reports, `runs` joins those that tell of one run,
`groups` sums the jobs, `audit` and `doubts` find what is wrong with them, and `pairing` says which did the same work.
`result` compares such output, and `studies` compares bundles.
"""
