"""A small real model that runs on this machine and needs no key."""
