"""The forms in which the Chinese language sets write terms, entities and consultation reports."""
