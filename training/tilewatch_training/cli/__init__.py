"""The workspace's commands. They join the `tilewatch` program through an entry point."""

COMMANDS: list = []
