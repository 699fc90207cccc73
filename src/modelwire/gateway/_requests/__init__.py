"""Reading a client's request, and remembering what the next one will repeat."""
