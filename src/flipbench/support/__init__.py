"""`flipbench support`: all that explains a study, in one archive that can be shared."""
