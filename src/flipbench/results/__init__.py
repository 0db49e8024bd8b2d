"""What comes out of a study: its bundle, reports and history; and the same for fio output made elsewhere."""
