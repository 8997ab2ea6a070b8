"""Read the replies to the Chinese language sets."""
