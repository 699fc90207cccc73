"""Moving bytes: HTTP, WebSocket and the audit of what went over them."""
