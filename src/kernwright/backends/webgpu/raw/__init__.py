"""Users' own WGSL: reading what a shader expects, setting its constants and compiling it."""
