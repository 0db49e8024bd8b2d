"""What flipbench says to fio and how it reads the answer. No process is started here."""
