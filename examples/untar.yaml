# Which of two folders unpacks many small files sooner? Runs on this machine, with no AWS.
name: untar
target: {kind: directory, path: .}

# Put your own two folders here. The study makes a folder of its own in each, and removes it afterwards.
arms:
  - name: here
  - {name: var-tmp, target: {path: /var/tmp}}

workloads:
  - name: untar
    # Each trial starts in a new folder. This is not timed, and what it writes is evicted from the cache.
    # For an archive of your own: cp "$FLIPBENCH_STUDY_DIR/linux.tar" files.tar
    prepare: |
      mkdir files
      head -c 32M /dev/urandom | split -b 8k -a 4 - files/
      tar cf files.tar files
      rm -r files
    # The time includes writing the files back to the storage.
    command: tar xf files.tar
