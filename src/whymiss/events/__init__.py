"""The event format that capture writes and the models read."""
