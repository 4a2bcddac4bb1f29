"""Cached task execution: in process, in a process pool or on Ray."""
