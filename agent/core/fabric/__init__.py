"""Which nodes share an NVLink domain and each tier of switches, and every form in which that is told."""
