"""Models as folders: export one from the database, and predict with it."""
