"""The processes: commands, the consumer loop, its sources, and the HTTP server."""
