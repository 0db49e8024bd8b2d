# How many more commits a second does SQLite's write-ahead log give here? Runs on this machine, with no AWS.
name: sqlite
target: {kind: directory, path: .}

# A list makes one arm for each value. The command gets it as a variable.
arms:
  - {name: journal, env: {JOURNAL: [delete, wal]}}

workloads:
  - name: commits
    command: |
      python3 - <<'END'
      import os, sqlite3, time
      db = sqlite3.connect("test.db", isolation_level=None)
      db.execute(f"pragma journal_mode = {os.environ['JOURNAL']}")
      db.execute("pragma synchronous = full")
      db.execute("create table rows (value)")
      began = time.perf_counter()
      for number in range(500):
          db.execute("insert into rows values (?)", [number])
      print("commits a second:", 500 / (time.perf_counter() - began))
      END
    # Judge a number that it prints, and not its time.
    figure: {pattern: 'commits a second: (\S+)', better: higher, unit: commits/s}
