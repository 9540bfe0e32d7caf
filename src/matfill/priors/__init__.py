"""What a row is expected to be before its entries are seen."""
