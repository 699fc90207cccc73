"""Test an agent offline."""
