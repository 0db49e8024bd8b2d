"""`kind: fsx-openzfs`: an existing volume of FSx for OpenZFS."""
