"""`kind: efs`: an existing file system, or one that is created for the study."""
