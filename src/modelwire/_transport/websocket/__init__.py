"""The Responses WebSocket, as a transport that wraps the HTTP one.

continuation   the proof that a request only adds to what the server already holds
pool           the sockets that wait between turns, and which requests use one
turn           one attempt: the frame to send, and what each frame or failure means
sync, aio      the two drivers. Only they do I/O
"""
