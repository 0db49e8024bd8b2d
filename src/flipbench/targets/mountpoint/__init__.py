"""Mountpoint for S3: on a bucket that the study creates, or under a prefix of an existing one."""
