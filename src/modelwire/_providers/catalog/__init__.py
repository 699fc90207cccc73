"""The data: presets and model families. It is Python, not TOML, because bytecode loads far faster."""
