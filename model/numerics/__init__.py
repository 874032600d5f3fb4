"""General numerical methods, each written once."""
