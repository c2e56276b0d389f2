"""What passes between a station and the server."""
