"""The service around the model: store, API, worker and command line."""
