"""FSx for Lustre: a file system that the study creates, or an existing one."""
