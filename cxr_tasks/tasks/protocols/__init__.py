"""One module for each kind of question. The build registers every module's `PROTOCOLS`."""
