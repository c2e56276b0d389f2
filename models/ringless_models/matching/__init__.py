"""The server's best answer: embeddings and matched spots, fused into one probability."""
