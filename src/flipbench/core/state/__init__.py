"""What must outlive a process: the index of studies, leases and recorded originals."""
