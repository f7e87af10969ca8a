"""What is stored on disk. docs/formats.md describes each file."""
