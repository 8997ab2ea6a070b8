"""Read which of some lettered options a reply chooses."""
