"""How well and how fast ranked recall finds memories. See docs/recall.md."""
