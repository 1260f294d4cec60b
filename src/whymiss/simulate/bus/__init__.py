"""What lies below the last cache: the memory bus, its controllers and the DRAM."""
