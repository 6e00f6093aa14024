"""The console: local web pages on the service layer."""
