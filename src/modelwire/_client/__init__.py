"""The clients, their streams, and the I/O-free exchange that they drive."""
