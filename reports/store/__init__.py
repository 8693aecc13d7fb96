"""The run folder: where it is, its schemas, and the work that it keeps."""
