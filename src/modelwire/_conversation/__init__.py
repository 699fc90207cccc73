"""Stored conversations: tool rounds, recovery and compaction above the client."""
