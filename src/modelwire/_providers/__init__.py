"""Where models live and what they accept: providers, models, switches, presets and profiles."""
