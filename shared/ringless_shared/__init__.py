"""What station and server must agree on."""
