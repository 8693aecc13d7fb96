"""One small transformer for each kind of column. Their fitted state is plain arrays."""
