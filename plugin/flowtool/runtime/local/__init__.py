"""The default host, which the processes of one machine share."""
