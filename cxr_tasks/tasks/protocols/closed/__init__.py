"""Questions with lettered options, and the open question of which findings are present."""
