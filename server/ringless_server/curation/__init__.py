"""What people decide about birds, pictures and calls. Each decision has an author and can be undone."""
