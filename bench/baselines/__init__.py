"""What Moorlog is measured beside. None of this ships."""
