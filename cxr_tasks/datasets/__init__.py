"""One reader for each publisher's layout. The build registers every module's `DATASETS`."""
