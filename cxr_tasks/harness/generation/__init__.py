"""The one path from requests to replies: in chunks, through the journal, and again on failure."""
