"""Device, precision, process group and allocator configuration."""
