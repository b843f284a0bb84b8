"""What the server and the SDK both need: the shapes of the API's answers, and prompt blocks."""
