"""The tasks of a build. Each is a pure function from input files to an output directory."""
