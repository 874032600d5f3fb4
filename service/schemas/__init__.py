"""The bodies of requests and answers. The client shares them, so they import nothing heavy."""
