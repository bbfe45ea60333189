"""Tables: reading files, and typing, parsing and encoding their columns."""
