"""Reading and writing files of data."""
