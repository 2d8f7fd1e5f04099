"""People see each picture with its date, and keep it, reject it or correct the date."""
