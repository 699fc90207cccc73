"""Credentials: API keys and ChatGPT sign-in."""
