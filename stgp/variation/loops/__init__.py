"""The operators' own work, as routines over flat arrays. The classes in `operators` describe it."""
