"""`ringless import reads`: from a log's text to stored reads, each once however often it is imported."""
