"""Everything a study produced, as files. The layout is the same in S3 and on disk."""
