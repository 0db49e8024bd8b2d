"""From a study to what will run: arms, files, blocks, time and cost. No AWS, clock or files."""
