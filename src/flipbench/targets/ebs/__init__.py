"""`kind: ebs`: volumes that are created for the study."""
