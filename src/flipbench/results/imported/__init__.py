"""Reads and audits the fio output that people already have. Text goes in; no file is opened here.

`logs` takes the output out of a log, `transcript` cuts it into reports, `runs` joins those that tell of one run,
`groups` sums the jobs, `audit` and `doubts` find what is wrong with them, and `pairing` says which did the same work.
`waits` counts what fio's latencies leave out. `result` compares such output, with its `caveats`,
and `studies` compares bundles.
"""
