"""What the report's figures share with those of `chainforest explain`."""
