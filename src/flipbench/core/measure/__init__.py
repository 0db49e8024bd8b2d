"""From the clients' output to a trial's figures, and their totals. Nothing is decided here."""
